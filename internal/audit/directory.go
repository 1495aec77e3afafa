package audit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Dir is the path of a directory that implements [Store]. The first Update creates it.
type Dir string

// GetLocation returns the path of the named file in d.
func (d Dir) GetLocation(name string) string { return filepath.Join(string(d), name) }

// Get returns the content of the named file, or nil if it does not exist.
func (d Dir) Get(_ context.Context, name string) ([]byte, error) {
	content, err := os.ReadFile(d.GetLocation(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// GetSize returns the size of the named file in bytes.
func (d Dir) GetSize(_ context.Context, name string) (int64, error) {
	info, err := os.Stat(d.GetLocation(name))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Put writes content to the named file. It writes a temporary file and renames it, so that a crash leaves the previous
// content. It does not use renameio, which overwrites the file directly on Windows.
func (d Dir) Put(_ context.Context, name string, content []byte) error {
	temporary, err := os.CreateTemp(string(d), "."+name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, writeErr := temporary.Write(content)
	if err := errors.Join(writeErr, temporary.Chmod(0o644), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), d.GetLocation(name))
}

// Update implements [Store]. It holds a file lock from the read until the write.
func (d Dir) Update(ctx context.Context, name string, modify func(current []byte) ([]byte, error)) error {
	if err := d.createIfMissing(ctx); err != nil {
		return err
	}
	lock := flock.New(d.GetLocation(".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	current, err := d.Get(ctx, name)
	if err != nil {
		return err
	}
	modified, err := modify(current)
	if modified == nil || err != nil {
		return err
	}
	return d.Put(ctx, name, modified)
}

// createIfMissing creates the directory d, if it does not exist, with a .gitignore that ignores every file. Without the
// .gitignore, a root whose directory contains d would count the audit's files as uncommitted inputs.
func (d Dir) createIfMissing(ctx context.Context) error {
	if _, err := os.Stat(string(d)); err == nil {
		return nil
	}
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	return d.Put(ctx, ".gitignore", []byte("*\n"))
}
