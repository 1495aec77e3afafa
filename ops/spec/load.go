package spec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/yamlin"
)

// maxFileSize is the maximum size of sluice.yml in bytes. It is about ten times the size of a file that lists 2,000
// roots individually.
const maxFileSize = 4 << 20

// ErrNotFound means that neither the start directory nor any of its parents contains a sluice.yml.
var ErrNotFound = errors.New("no " + FileName)

// FindDirectory returns the closest directory that contains a sluice.yml, searching startDir and then its parents.
// The search stops at the root of a git checkout.
func FindDirectory(startDir string) (string, error) {
	startDir, err := filepath.Abs(startDir)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(startDir); err != nil {
		return "", err
	}
	for dir := startDir; ; dir = filepath.Dir(dir) {
		if pathExists(filepath.Join(dir, FileName)) {
			return dir, nil
		}
		if misnamedFile := filepath.Join(dir, "sluice.yaml"); pathExists(misnamedFile) {
			return "", Problems{{File: misnamedFile, Message: "wrong file name; rename it to " + FileName}}
		}
		if pathExists(filepath.Join(dir, ".git")) || dir == filepath.Dir(dir) {
			return "", fmt.Errorf(`%w in %s or above it; run "sluice init" to write one`, ErrNotFound, startDir)
		}
	}
}

func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Load reads and validates the sluice.yml in dir.
func Load(dir string) (*Spec, error) {
	data, err := os.ReadFile(filepath.Join(dir, FileName))
	if err != nil {
		return nil, err
	}
	return Parse(FileName, data)
}

// Parse decodes and validates the configuration in data. fileName is used only in messages. The error is a [Problems].
func Parse(fileName string, data []byte) (*Spec, error) {
	document, err := parseDocument(data)
	if syntaxErr, ok := errors.AsType[*yamlin.Error](err); ok {
		return nil, Problems{{File: fileName, Line: syntaxErr.Line, Message: syntaxErr.Message}}
	} else if err != nil {
		return nil, Problems{{File: fileName, Message: err.Error()}}
	}
	spec, decodeProblems := decodeSpec(fileName, document)
	problems := slices.Concat(decodeProblems, removeConsequentProblems(spec.findProblems(), decodeProblems))
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return spec, nil
}

// parseDocument returns the only YAML document in data, or a null node if data has none.
func parseDocument(data []byte) (*yamlin.Node, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than %d MiB; use globs to list fewer roots", maxFileSize>>20)
	}
	documents, err := yamlin.Parse(data, yamlin.Options{MaxDepth: 64, MaxValues: 1_000_000, Strict: true})
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return &yamlin.Node{Kind: yamlin.Null}, nil
	case len(documents) > 1:
		const message = "a second document starts here, but only one YAML document is allowed; remove the --- above it"
		return nil, &yamlin.Error{Line: documents[1].Line, Message: message}
	}
	return documents[0], nil
}

// removeConsequentProblems removes each of validationProblems that is at or below the key of one of decodeProblems,
// because a value that could not be decoded would otherwise also be reported as missing or invalid.
func removeConsequentProblems(validationProblems, decodeProblems Problems) Problems {
	undecodedKeys := map[string]bool{}
	for _, problem := range decodeProblems {
		undecodedKeys[problem.Path] = true
	}
	return slices.DeleteFunc(validationProblems, func(problem Problem) bool {
		for key := problem.Path; key != ""; key = getParentKey(key) {
			if undecodedKeys[key] {
				return true
			}
		}
		return false
	})
}
