package main

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/spec"
)

// rolloutFlags holds the flag values of "sluice rollout".
type rolloutFlags struct {
	upgrade          spec.ModuleUpgrade
	options          ops.RolloutOptions
	opensPullRequest bool
}

func (a *app) newRolloutCommand() *cobra.Command {
	flags := rolloutFlags{upgrade: spec.ModuleUpgrade{DependsOn: map[string][]string{}, PinFiles: map[string]string{}}}
	command := &cobra.Command{
		Use:   "rollout --module M --from V --to V",
		Short: "Upgrade a module's version in all roots, with one pull request for each wave of roots",
		Example: joinExamples(
			"sluice rollout --module github.com/acme/modules//vpc --from v1.3.0 --to v1.4.0 --canary live/dev/vpc",
			"sluice rollout --module acme/vpc/aws --from 1.2.0,1.3.0 --to 1.4.0 --soak 2h --pull-request"),
		Args: cobra.NoArgs,
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, _ []string) error {
			return a.advanceRollout(ctx, session, flags)
		}),
	}
	flags.addFlags(command)
	return a.addJSONFlag(command)
}

// advanceRollout implements "sluice rollout". It prints the state of the rollout, and returns the exit code for that
// state. Without --pull-request, it is a dry run.
func (a *app) advanceRollout(ctx context.Context, session session, flags rolloutFlags) error {
	upgrade := flags.upgrade
	upgrade.DryRun = !flags.opensPullRequest
	if upgrade.WavesFrom != "" {
		wavesFile, err := filepath.Abs(resolvePath(a.dir, upgrade.WavesFrom))
		if err != nil {
			return err
		}
		upgrade.WavesFrom = wavesFile
	}
	rollout, err := session.AdvanceRollout(ctx, upgrade, flags.options)
	if err != nil {
		return err
	}
	if err := printResult(a, rollout, view.PrintRollout); err != nil {
		return err
	}
	return exitCodesByStatus[rollout.GetRunStatus()]
}

func (f *rolloutFlags) addFlags(command *cobra.Command) {
	upgrade := &f.upgrade
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&upgrade.Module, "module", "", "the module's `source` address, without a version or ref")
	flags.StringSliceVar(&upgrade.From, "from", nil, "the `versions` to replace; may be repeated")
	flags.StringVar(&upgrade.To, "to", "", "the new `version`")
	flags.StringVar(&upgrade.ToCommit, "to-commit", "",
		"the commit `id` or digest of the new version, for module calls that are pinned to one")
	flags.BoolVar(&f.opensPullRequest, "pull-request", false, "open the next wave's pull request, if it is ready")
	flags.StringArrayVar(&f.options.Roots, "root", nil,
		"upgrade only the roots that match this `name` or glob; may be repeated")
	flags.StringArrayVar(&upgrade.Canaries, "canary", nil,
		"put the roots that match this `name` or glob in the first wave; may be repeated")
	flags.Func("depends-on", "`ROOT=OTHER` upgrades ROOT after OTHER, in this rollout only; may be repeated",
		newKeyValueParser(func(root, dependency string) {
			upgrade.DependsOn[root] = append(upgrade.DependsOn[root], dependency)
		}))
	flags.StringVar(&upgrade.WavesFrom, "waves-from", "",
		"read the waves from this `file`, the output of choudoufu live-waves -json")
	flags.StringVar(&upgrade.WavesPrefix, "waves-prefix", "",
		"the `directory` that the paths in --waves-from are relative to")
	flags.IntVar(&upgrade.MaxWaveSize, "max-wave-size", 0, "the maximum `number` of roots in a wave")
	flags.DurationVar(&upgrade.Soak, "soak", 0, "wait for this `duration`, such as 2h, after a wave is applied")
	flags.StringVar(&upgrade.AppliedCheck, "applied-check", "",
		"read this `check` on the merge commit, such as apply/{root}, instead of the ledger")
	flags.Func("pin-file", "`ROOT=FILE` also edits the version in FILE, from which ROOT is generated; may be repeated",
		newKeyValueParser(func(root, file string) { upgrade.PinFiles[root] = file }))
	flags.StringArrayVar(&upgrade.Skip, "skip", nil,
		"neither upgrade nor wait for the roots that match this `name` or glob; may be repeated")
	flags.BoolVar(&f.options.Reopen, "reopen", false, "open a new pull request for a wave whose last one was closed")
}

// newKeyValueParser returns a flag parser that splits KEY=VALUE, and passes both parts to setValue.
func newKeyValueParser(setValue func(key, value string)) func(string) error {
	return func(text string) error {
		key, value, _ := strings.Cut(text, "=")
		if key == "" || value == "" {
			return errors.New("expected KEY=VALUE, with both parts non-empty")
		}
		setValue(key, value)
		return nil
	}
}
