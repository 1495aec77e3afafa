package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
)

type archiveMember struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// memberModTime is fixed, so that archives are reproducible. The zip format cannot store a time before 1980.
var memberModTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// createArchive returns the file name and content of platform's archive. The archive has binary and otherMembers in one
// top-level directory.
func (r release) createArchive(
	platform target, binary []byte, otherMembers []archiveMember,
) (name string, content []byte, err error) {
	binaryName, extension, writeArchive := "sluice", ".tar.gz", writeTarGz
	if strings.HasPrefix(string(platform), "windows/") {
		binaryName, extension, writeArchive = "sluice.exe", ".zip", writeZip
	}
	members := append([]archiveMember{{binaryName, 0o755, binary}}, otherMembers...)
	slices.SortFunc(members, func(left, right archiveMember) int { return strings.Compare(left.name, right.name) })
	baseName := r.getBaseName(platform)
	for i := range members {
		members[i].name = baseName + "/" + members[i].name
	}
	var archive bytes.Buffer
	err = writeArchive(&archive, members)
	return baseName + extension, archive.Bytes(), err
}

func writeTarGz(output io.Writer, members []archiveMember) error {
	compressor := gzip.NewWriter(output)
	archive := tar.NewWriter(compressor)
	for _, member := range members {
		header := &tar.Header{
			Name: member.name, Mode: int64(member.mode), Size: int64(len(member.content)), ModTime: memberModTime,
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(member.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressor.Close())
}

func writeZip(output io.Writer, members []archiveMember) error {
	archive := zip.NewWriter(output)
	for _, member := range members {
		header := &zip.FileHeader{Name: member.name, Method: zip.Deflate, Modified: memberModTime}
		header.SetMode(member.mode)
		writer, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := writer.Write(member.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
