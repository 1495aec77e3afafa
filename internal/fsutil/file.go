package fsutil

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
)

// StreamFile writes the content of the file at path to output.
func StreamFile(path string, output io.Writer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(output, file)
	return err
}

// HashFile returns the SHA-256 of the content of the file at path.
func HashFile(path string) ([]byte, error) {
	hash := sha256.New()
	if err := StreamFile(path, hash); err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}

// CopyFile copies the content of sourcePath to a new file, as [CreateFile] does.
func CopyFile(sourcePath, targetPath string, mode fs.FileMode) error {
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	return CreateFile(targetPath, source, mode)
}

// CreateFile writes content to path, which must not exist. The file gets the permission bits of mode, regardless of
// the umask. If content is an [os.File], the file system may clone its blocks.
func CreateFile(path string, content io.Reader, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode.Perm()), file.Close())
}
