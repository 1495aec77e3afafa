package home

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/goccy/go-yaml"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// userConfig is the content of sluice/config.yml in the user's configuration directory.
type userConfig struct {
	Executables map[string]string `yaml:"executables"`
	RunsDir     string            `yaml:"runs"`
}

// readUserConfig reads and validates the user's configuration file. It returns the zero value if there is no such file.
func readUserConfig() (userConfig, error) {
	var config userConfig
	configDir, err := os.UserConfigDir()
	if err != nil {
		return config, nil //nolint:nilerr // An account without a home directory has no configuration file.
	}
	path := filepath.Join(configDir, "sluice", "config.yml")
	err = config.decodeFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	if err := errors.Join(err, config.validate()); err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func (c *userConfig) decodeFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := textutil.DecodeText(data)
	if err != nil {
		return err
	}
	return yaml.UnmarshalWithOptions(text, c, yaml.Strict())
}

// validate rejects unknown programs and relative paths. A relative path would resolve inside the current repository.
func (c *userConfig) validate() error {
	var errs []error
	programs := slices.Concat(spec.Tofu.Values(), spec.Conftest.Values())
	for _, name := range slices.Sorted(maps.Keys(c.Executables)) {
		if !slices.Contains(programs, name) {
			suggestion := spec.SuggestName(name, programs)
			errs = append(errs, fmt.Errorf("executables.%s: unknown program; %s", name, suggestion))
		} else if path := c.Executables[name]; !filepath.IsAbs(path) {
			errs = append(errs, fmt.Errorf("executables.%s: %q must be an absolute path, but is relative", name, path))
		}
	}
	if c.RunsDir != "" && !filepath.IsAbs(c.RunsDir) {
		errs = append(errs, fmt.Errorf("runs: %q must be an absolute path, but is relative", c.RunsDir))
	}
	return errors.Join(errs...)
}
