package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/check/policy"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// ReadSettings returns the gate settings of tree, whose configuration is config.
func (p *Project) ReadSettings(tree *git.Tree, config *spec.Spec) (*ledger.Settings, error) {
	data, err := tree.ReadFile(p.GetRepositoryPath(spec.SignersFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text, err := textutil.DecodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec.SignersFile, err)
	}
	// Replace invalid UTF-8 and normalize the line endings. The ledger stores this text as JSON, which cannot hold
	// invalid UTF-8, and the stored copy must have the same hash as the original.
	signers := strings.ReplaceAll(string([]rune(string(text))), "\r\n", "\n")
	return gate.CollectSettings(config, signers, policy.ComputeDigest(tree, p.ListPolicyDirs(config.Policy))), nil
}

// LoadRules combines the gate settings of tree, whose configuration is config, with the active ones in l.
func (p *Project) LoadRules(tree *git.Tree, config *spec.Spec, l *ledger.Ledger) (gate.Rules, error) {
	settings, err := p.ReadSettings(tree, config)
	if err != nil {
		return gate.Rules{}, err
	}
	rules, err := gate.NewRules(settings, l)
	if err != nil {
		return gate.Rules{}, usage.Error{Err: err}
	}
	return rules, nil
}

// ListPolicyDirs returns the directories of config relative to the top of the checkout.
func (p *Project) ListPolicyDirs(config spec.Policy) []string {
	dirs := make([]string, len(config.Dirs))
	for i, dir := range config.Dirs {
		dirs[i] = p.GetRepositoryPath(dir)
	}
	return dirs
}

// ListSettingsFiles returns the files and directories that the gate settings are read from.
func (p *Project) ListSettingsFiles() []string {
	return append(p.ListPolicyDirs(p.Spec.Policy),
		p.GetRepositoryPath(spec.FileName), p.GetRepositoryPath(spec.SignersFile))
}

// CheckLedgerOwner returns a usage error if the ledger l belongs to another sluice.yml in snapshot. The ledger belongs
// to the sluice.yml from which the active gate settings were read. That ownership ends when the file is deleted or no
// longer has a gated Op. A file that fails to parse remains the owner.
func (p *Project) CheckLedgerOwner(snapshot Snapshot, l *ledger.Ledger) error {
	active := l.ActiveSettings()
	if active == nil {
		return nil
	}
	file := path.Join(active.Project, spec.FileName)
	if _, exists := snapshot.Tree.FindEntry(file); !exists || file == p.GetRepositoryPath(spec.FileName) {
		return nil
	}
	owner, err := snapshot.ReadOtherSpec(file)
	if err == nil && !slices.ContainsFunc(owner.ListOps(), spec.Op.IsGated) {
		return nil
	}
	return usage.Errorf("this configuration file cannot use the ledger: "+
		"a repository has one ledger, and its gates are those of %s; "+
		"run this command in that file's directory, or move this file's Ops and roots into that file", file)
}

// ReadOtherSpec parses another project's sluice.yml. file is relative to the top of the checkout.
func (s Snapshot) ReadOtherSpec(file string) (*spec.Spec, error) {
	data, err := s.Tree.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return spec.Parse(file, data)
}
