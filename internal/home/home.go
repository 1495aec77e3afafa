// Package home locates the directories in which Sluice stores its own files, and the executables that the user pins.
//
// The paths depend only on environment variables and the user's configuration file. A repository cannot set them.
package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// Config is Sluice's per-user configuration. All of its paths are absolute.
type Config struct {
	// ToolsDir contains downloaded programs.
	ToolsDir string
	// RunsDir contains saved plans, which can include secrets.
	RunsDir string
	// CacheDir contains providers. It has no secrets, so CI may cache it between runs.
	CacheDir string
	// RecoveryDir contains private recovery keys, and states that a backend rejected outside a CI job.
	RecoveryDir string
	// Executables maps a program name to the path that the user pinned for it.
	Executables map[string]string
}

// Load reads SLUICE_HOME (default: ~/.sluice), SLUICE_CACHE and the user's configuration file.
// If only that file is invalid, Load returns the directories together with the error.
func Load() (Config, error) {
	homeDir, err := findHomeDirectory()
	if err != nil {
		return Config{}, err
	}
	cacheDir, err := filepath.Abs(cmp.Or(os.Getenv("SLUICE_CACHE"), filepath.Join(homeDir, "cache")))
	if err != nil {
		return Config{}, err
	}
	user, err := readUserConfig()
	return Config{
		ToolsDir:    filepath.Join(homeDir, "tools"),
		RunsDir:     cmp.Or(user.RunsDir, filepath.Join(homeDir, "runs")),
		CacheDir:    cacheDir,
		RecoveryDir: filepath.Join(homeDir, "recovery"),
		Executables: user.Executables,
	}, err
}

// findHomeDirectory returns the absolute path of SLUICE_HOME, or of ~/.sluice if that variable is not set.
func findHomeDirectory() (string, error) {
	if homeDir := os.Getenv("SLUICE_HOME"); homeDir != "" {
		return filepath.Abs(homeDir)
	}
	userHomeDir, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot find the home directory: %w; set SLUICE_HOME", err)
	}
	return filepath.Abs(filepath.Join(userHomeDir, ".sluice"))
}
