package main

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed peers
var peers embed.FS

// installPeer copies a peer's sources to the cache and runs its package
// manager there. It does nothing if these same sources were installed before.
func (b *bench) installPeer(ctx context.Context, name string, install ...string) (dir string, err error) {
	sources, err := fs.Sub(peers, "peers/"+name)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	err = fs.WalkDir(sources, ".", func(path string, _ fs.DirEntry, err error) error {
		content, _ := fs.ReadFile(sources, path) // a folder has none
		sum.Write(content)
		return err
	})
	if err != nil {
		return "", err
	}
	dir = b.cache(name)
	stamp := filepath.Join(dir, fmt.Sprintf("installed-%x", sum.Sum(nil)[:8]))
	if _, err := os.Stat(stamp); err == nil {
		return dir, nil
	}
	log.Printf("  installing %s with %s", dir, install[0])
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, sources); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, install[0], install[1:]...)
	cmd.Dir = dir
	if _, err := run(cmd); err != nil {
		return "", fmt.Errorf("cannot install this peer, which -alone leaves out: %w", err)
	}
	return dir, os.WriteFile(stamp, nil, 0o600)
}
