package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// writePrivateFile writes data to a new owner-only file that [Engine.Close] removes, and returns its path.
// namePattern is a pattern for [os.CreateTemp].
func (e *Engine) writePrivateFile(namePattern string, data []byte) (string, error) {
	file, err := os.CreateTemp(e.scratchDir, namePattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}

// readJSONFile decodes the file at path into target. It leaves target unchanged if the file does not exist.
func readJSONFile(path string, target any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, target); err != nil {
		return fmt.Errorf("decoding %s: %w; delete the file and run again", path, err)
	}
	return nil
}

// makeAbsolute resolves path against baseDir, unless it is absolute already.
func makeAbsolute(baseDir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(baseDir, path)
}

// pathExists reports whether path exists. It follows symbolic links, and returns false if path cannot be accessed.
func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// linkTree hard-links the regular files below sourceDir into targetDir, or copies them if linking fails, as it does
// across file systems. Any other kind of file is an error.
func linkTree(sourceDir, targetDir string) error {
	err := fs.WalkDir(os.DirFS(sourceDir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(targetDir, name), 0o755)
		case !entry.Type().IsRegular():
			return fmt.Errorf("cannot hard-link %s: it is not a regular file", filepath.Join(sourceDir, name))
		}
		return os.Link(filepath.Join(sourceDir, name), filepath.Join(targetDir, name))
	})
	if _, isLinkError := errors.AsType[*os.LinkError](err); isLinkError && os.RemoveAll(targetDir) == nil {
		return os.CopyFS(targetDir, os.DirFS(sourceDir))
	}
	return err
}
