package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// app holds the streams and the flag values that all commands share.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer
	// dir is the value of --chdir.
	dir string
	// printsJSON is the value of --json.
	printsJSON bool
	// isUsageValid is set once the command line has been parsed and validated. An earlier error is a usage error.
	isUsageValid bool
}

// commandGroup is one section of the command list in "sluice --help".
type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// newCommandGroups returns all subcommands of "sluice", grouped as in its help text.
func (a *app) newCommandGroups() []commandGroup {
	return []commandGroup{
		{"Setup", []*cobra.Command{
			a.newInitCommand(), a.newGenerateCommand(), a.newLintCommand(), a.newDoctorCommand(),
			a.newBaselineCommand(),
		}},
		{"Inspect and run", []*cobra.Command{
			a.newRootsCommand(), a.newStatusCommand(), a.newRunCommand(), a.newRenderCommand(), a.newAbandonCommand(),
		}},
		{"Manual operations on one root", []*cobra.Command{
			a.newPlanCommand(), a.newApplyCommand(), a.newDestroyCommand(), a.newLogsCommand(), a.newUnlockCommand(),
			a.newRecoverCommand(), a.newPruneCommand(),
		}},
		{"Operations across all roots", []*cobra.Command{
			a.newRolloutCommand(), a.newAuditCommand(), a.newGraphCommand(), a.newSnapshotCommand(),
		}},
		{"Approvals", []*cobra.Command{
			a.newApproveCommand(), a.newRevokeCommand(), a.newOverrideCommand(), a.newResetSettingsCommand(),
		}},
		{"Called by the generated workflows", []*cobra.Command{
			a.newInstallCommand(), a.newAuthCommand(), a.newReportCommand(), a.newNoticeCommand(),
			a.newCommentHandlerCommand(),
		}},
	}
}

// newMainCommand returns the "sluice" command with all of its subcommands.
func (a *app) newMainCommand() *cobra.Command {
	mainCommand := &cobra.Command{
		Use:   "sluice",
		Short: "Plan on the pull request, and apply after the merge and an approval",
		Long: "Sluice turns a Terraform or OpenTofu repository into a reviewed delivery pipeline\n" +
			"on GitHub, GitLab or Forgejo, with no server. Start with: sluice init\n\n" +
			"A root is a root module with its own state. An Op is an operation that sluice.yml\n" +
			"defines, such as plan or apply. A gate blocks an apply until it is approved. The\n" +
			"ledger is the git branch that records approvals and applies.",
		Version:       getVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	mainCommand.SetOut(a.stdout)
	mainCommand.SetErr(a.stderr)
	mainCommand.PersistentFlags().StringVarP(&a.dir, "chdir", "C", ".",
		"search for sluice.yml in this `directory` and its parents")
	for _, group := range a.newCommandGroups() {
		mainCommand.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			command.PreRunE = a.validateFlags
			for _, subcommand := range command.Commands() {
				subcommand.PreRunE = a.validateFlags
			}
			mainCommand.AddCommand(command)
		}
	}
	a.addUsageHelpers(mainCommand)
	return mainCommand
}

// validateFlags checks the required flags and flag groups of command, and sets a.isUsageValid. It runs as PreRunE.
// Cobra makes the same checks itself, but only after PreRunE. By then a.isUsageValid would be true, so a failed check
// would not be reported as a usage error.
func (a *app) validateFlags(command *cobra.Command, _ []string) error {
	err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
	a.isUsageValid = err == nil
	return err
}
