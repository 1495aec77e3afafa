package install

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

var errTooLarge = errors.New("the file is larger than the limit")

func newTooLargeError(maxSize int64) error {
	return fmt.Errorf("%w of %d MiB", errTooLarge, maxSize>>20)
}

// extractExecutable writes the executable in assetPath to executablePath. assetPath is a .zip or .tar.gz archive, or
// the executable itself. An archive's member is selected by the base name of executablePath, so member names never
// determine where a file is written.
func extractExecutable(assetPath, executablePath string) error {
	asset, err := os.Open(assetPath)
	if err != nil {
		return err
	}
	defer asset.Close()
	var content io.Reader = asset
	switch filepath.Ext(assetPath) {
	case ".zip":
		content, err = openZipMember(asset, filepath.Base(executablePath))
	case ".gz":
		content, err = openTarMember(asset, filepath.Base(executablePath))
	}
	if err != nil {
		return err
	}
	return writeLimitedFile(executablePath, content, maxProgramSize, 0o755)
}

func openZipMember(file *os.File, name string) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return nil, err
	}
	return archive.Open(name)
}

func openTarMember(compressed io.Reader, name string) (io.Reader, error) {
	decompressed, err := gzip.NewReader(compressed)
	if err != nil {
		return nil, err
	}
	archive := tar.NewReader(io.LimitReader(decompressed, maxProgramSize))
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("the downloaded archive has no file named %s; "+
				"if SLUICE_MIRROR is set, check that it serves the vendor's files unchanged", name)
		case err != nil:
			return nil, err
		case header.Typeflag == tar.TypeReg && filepath.Clean(header.Name) == name:
			return archive, nil
		}
	}
}

// writeLimitedFile copies content to path, and fails if content has more than maxSize bytes.
func writeLimitedFile(path string, content io.Reader, maxSize int64, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(content, maxSize+1))
	if size > maxSize {
		err = newTooLargeError(maxSize)
	}
	// Sync the file, because a crash could otherwise leave an empty executable that later runs treat as installed.
	return errors.Join(err, file.Sync(), file.Close())
}
