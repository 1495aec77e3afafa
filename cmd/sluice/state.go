package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/ops"
)

func (a *app) newUnlockCommand() *cobra.Command {
	var lockID string
	command := &cobra.Command{
		Use:     "unlock ROOT",
		Short:   "Show who holds a root's state lock, and release the lock if its run has ended",
		Example: joinExamples("sluice unlock live/app"),
		Args:    cobra.ExactArgs(1),
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, args []string) error {
			run, err := session.Unlock(ctx, args[0], lockID)
			return a.reportManualRun(run, err, view.PrintRun)
		}),
	}
	command.Flags().StringVar(&lockID, "id", "", "release only the lock with this `id`")
	return a.addJSONFlag(command)
}

// recoverFlags holds the flag values of "sluice recover".
type recoverFlags struct {
	ops.RecoverOptions
	outputPath    string
	discardedRoot string
	reason        string
	collect       bool
}

func (a *app) newRecoverCommand() *cobra.Command {
	var options recoverFlags
	command := &cobra.Command{
		Use:   "recover FILE",
		Short: "Push a state that the backend rejected at the end of an apply",
		Example: joinExamples(
			"sluice recover live-app-5d41402abc4b-k3v9q2xa.tfstate.age --identity ~/.ssh/id_ed25519",
			`sluice recover --discard live/app --reason "imported the two new buckets"`),
		Args: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("discard") || options.collect {
				return cobra.ExactArgs(0)(command, args)
			}
			return cobra.ExactArgs(1)(command, args)
		},
		RunE: a.withOptionalSpec(func(ctx context.Context, session session, args []string) error {
			return a.recoverState(ctx, session, args, options)
		}),
	}
	flags := command.Flags()
	flags.StringArrayVar(&options.Identities, "identity", nil,
		"decrypt with the age or SSH private key in this `file`; may be repeated")
	flags.StringVar(&options.outputPath, "output", "", "write the decrypted state to this new `file`, and push nothing")
	flags.StringVar(&options.discardedRoot, "discard", "",
		"record that the unsaved state of this `root` will not be pushed")
	flags.StringVar(&options.reason, "reason", "", "with --discard, the `text` that states how the state was repaired")
	flags.BoolVar(&options.collect, "collect", false,
		"wait for engine processes that outlived a killed run, "+
			"then write a recovery file for each state that the backend rejected")
	a.addJSONFlag(command)
	for _, otherFlag := range []string{"discard", "output", "identity", "json"} {
		command.MarkFlagsMutuallyExclusive("collect", otherFlag)
	}
	command.MarkFlagsRequiredTogether("discard", "reason")
	command.MarkFlagsMutuallyExclusive("discard", "output")
	command.MarkFlagsMutuallyExclusive("discard", "identity")
	command.MarkFlagsMutuallyExclusive("output", "json")
	return command
}

// recoverState implements "sluice recover". args is empty with --collect or --discard, and otherwise contains the path
// of the recovery file.
func (a *app) recoverState(ctx context.Context, session session, args []string, options recoverFlags) error {
	if options.collect {
		return session.CollectRecoveryFiles(ctx)
	}
	if len(args) == 0 {
		run, err := session.DiscardUnsavedState(ctx, options.discardedRoot, options.reason)
		return a.reportManualRun(run, err, view.PrintRun)
	}
	recoveryFile := args[0]
	if a.isInteractive() {
		options.ReadPassphrase = a.promptForPassphrase
	}
	if options.outputPath != "" {
		return ops.ExportRecoveryFile(recoveryFile, options.outputPath, options.RecoverOptions)
	}
	run, err := session.Recover(ctx, recoveryFile, options.RecoverOptions)
	return a.reportManualRun(run, err, view.PrintRun)
}
