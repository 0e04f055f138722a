package store

import (
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// patient makes writes wait while the disk is full. Pebble ends the process
// when it cannot write its manifest, and ingest must stay up to answer 503.
func patient(fs vfs.FS, closing *atomic.Bool) vfs.FS { return patientFS{fs, closing} }

type patientFS struct {
	vfs.FS
	closing *atomic.Bool
}

func (fs patientFS) retry(op func() error) error {
	for {
		if err := op(); !errors.Is(err, syscall.ENOSPC) || fs.closing.Load() {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (fs patientFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	var file vfs.File
	err := fs.retry(func() (err error) { file, err = fs.FS.Create(name, category); return err })
	if err != nil {
		return nil, err
	}
	return patientFile{file, fs}, nil
}

type patientFile struct {
	vfs.File
	fs patientFS
}

func (f patientFile) Write(p []byte) (written int, err error) {
	err = f.fs.retry(func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, err
}
