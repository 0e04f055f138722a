package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"pledger/testkit/sim"
)

// runSyncEngine delivers the stream to Stripe Sync Engine on a new database.
// It answers after its commit, so its 200 also means readable.
func (b *bench) runSyncEngine(ctx context.Context, events *stream) (outcome, error) {
	home, err := b.installPeer(ctx, "syncengine", "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts")
	if err != nil {
		return outcome{}, err
	}
	// Not under b.scratch, which only this user can enter.
	dir, err := os.MkdirTemp(b.dir, "pledger-bench-postgres-")
	if err != nil {
		return outcome{}, err
	}
	defer os.RemoveAll(dir)
	database, url, err := startPostgres(ctx, dir)
	if err != nil {
		return outcome{}, err
	}
	defer func() { _ = database.stop() }()

	port := freePorts(1)
	cmd := exec.Command("node", filepath.Join(home, "server.cjs"), strconv.Itoa(port), url, sim.StripeSecret)
	cmd.Env = append(os.Environ(), "NODE_ENV=production")
	engine, err := start(cmd, filepath.Join(dir, "engine.log"))
	if err != nil {
		return outcome{}, err
	}
	defer engine.kill()
	if err := engine.awaitReady(ctx, loopback(port)); err != nil {
		return outcome{}, err
	}
	target := contender{addr: loopback(port), pids: []int{engine.pid(), database.pid()}}
	result, err := drive(ctx, target, events, load{connections: b.connections})
	if err != nil {
		return outcome{}, engine.explain(err)
	}
	result.readable = result.accepted
	return result, checkSyncEngine(ctx, target.addr, events)
}

// checkSyncEngine looks only for every subscription and invoice. Of two events
// in one second Sync Engine keeps the first to arrive, so their fields may be stale.
func checkSyncEngine(ctx context.Context, addr string, events *stream) error {
	body, err := get(ctx, addr, "/ids")
	if err != nil {
		return err
	}
	var stored []string
	if err := json.Unmarshal(body, &stored); err != nil {
		return err
	}
	slices.Sort(stored)
	for _, gift := range events.world.Gifts {
		wanted := []string{gift.ID}
		for _, contribution := range truthOf(gift).Contributions {
			wanted = append(wanted, contribution.ID)
		}
		for _, id := range wanted {
			if _, found := slices.BinarySearch(stored, id); !found {
				return fmt.Errorf("the database of Sync Engine lacks %s", id)
			}
		}
	}
	return nil
}

// startPostgres makes and starts a cluster in dir, with default settings.
func startPostgres(ctx context.Context, dir string) (database *process, url string, err error) {
	bin, err := postgresPrograms()
	if err != nil {
		return nil, "", err
	}
	var prefix []string
	if os.Geteuid() == 0 {
		// PostgreSQL refuses to run as root.
		const nobody = 65534
		prefix = []string{"setpriv", "--reuid", strconv.Itoa(nobody), "--regid", strconv.Itoa(nobody), "--clear-groups"}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return nil, "", err
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		line := slices.Concat(prefix, []string{filepath.Join(bin, program)}, args)
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir = dir
		return cmd
	}
	// Trusting loopback would let every local user act as this one.
	password := rand.Text()
	if err := os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o644); err != nil {
		return nil, "", err
	}
	if _, err := run(command("initdb", "-D", "data", "-U", "postgres", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--no-locale")); err != nil {
		return nil, "", err
	}
	port := strconv.Itoa(freePorts(1))
	database, err = start(command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""), filepath.Join(dir, "postgres.log"))
	if err != nil {
		return nil, "", err
	}
	err = database.await(ctx, "ready", 100*time.Millisecond, func() bool {
		// The last line of this file is the server's state, where pg_ctl reads it too.
		state, _ := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
		return bytes.Contains(state, []byte("\nready"))
	})
	if err != nil {
		_ = database.stop()
		return nil, "", err
	}
	return database, "postgres://postgres:" + password + "@127.0.0.1:" + port + "/postgres", nil
}

// postgresPrograms finds the server's programs, which Debian keeps off the PATH.
func postgresPrograms() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		return "", errors.New("no PostgreSQL server is installed: run `apt-get install postgresql`, put its initdb on the PATH, or pass -alone")
	}
	return filepath.Dir(found[len(found)-1]), nil
}
