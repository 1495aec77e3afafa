package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
)

// approvalFlags holds the arguments and flag values of approve, override and revoke.
type approvalFlags struct {
	selector ops.RequestSelector
	options  ops.ApprovalOptions
}

func (f *approvalFlags) addSignFlag(command *cobra.Command) {
	command.Flags().StringVar(&f.options.Key, "sign", "",
		"sign with this SSH `key`: a private key file, or the .pub file of a key in ssh-agent")
}

// approvalHandler records an approval, override or revocation. secondArg is the optional argument after the Op's name.
type approvalHandler func(ctx context.Context, session session, secondArg string) (*result.Approval, error)

// configureApprovalCommand sets the arguments, common flags and RunE function of approve, override or revoke.
// pastTenseVerb, such as "Approved", starts the line that reports success.
func (a *app) configureApprovalCommand(
	command *cobra.Command, flags *approvalFlags, pastTenseVerb string, handler approvalHandler,
) {
	command.Args = cobra.RangeArgs(1, 2)
	command.RunE = a.withProject(func(ctx context.Context, session session, args []string) error {
		flags.selector.Op = args[0]
		flags.options.Confirm = func(request *result.Request) error {
			return a.confirmRequest(ctx, request, flags.selector)
		}
		var secondArg string
		if len(args) > 1 {
			secondArg = args[1]
		}
		approval, err := handler(ctx, session, secondArg)
		if err != nil {
			return err
		}
		return printResult(a, approval, func(output io.Writer, approval *result.Approval) {
			view.PrintApproval(output, approval, pastTenseVerb)
		})
	})
	command.Flags().StringVar(&flags.selector.Digest, "digest", "",
		"select the approval request with this `digest` or digest prefix")
	command.Flags().StringVar(&flags.options.Approver, "approver", "", "the `name` to record (default: your name)")
	addReasonFlag(command, &flags.options.Reason)
	a.addJSONFlag(command)
}

// confirmRequest prints request and, if stdin is a terminal and selector has no digest, prompts for confirmation. It
// returns an error if the user does not confirm.
func (a *app) confirmRequest(ctx context.Context, request *result.Request, selector ops.RequestSelector) error {
	view.PrintRequest(a.stderr, request)
	if selector.Digest == "" && a.isInteractive() && !a.promptForConfirmation(ctx) {
		return errors.New("the request was not confirmed; nothing was recorded")
	}
	return nil
}

func (a *app) newApproveCommand() *cobra.Command {
	var flags approvalFlags
	command := &cobra.Command{
		Use:   "approve OP [GATE]",
		Short: "Show a pending approval request, approve it, and resume the Op",
		Example: joinExamples(
			"sluice approve apply",
			"sluice approve apply --digest 4be1c07a --sign ~/.ssh/id_ed25519"),
	}
	approve := func(ctx context.Context, session session, gateName string) (*result.Approval, error) {
		flags.selector.Gate = gateName
		return session.Approve(ctx, flags.selector, flags.options)
	}
	a.configureApprovalCommand(command, &flags, "Approved", approve)
	flags.addSignFlag(command)
	return command
}

func (a *app) newOverrideCommand() *cobra.Command {
	var flags approvalFlags
	command := &cobra.Command{
		Use:     "override OP [ROOT] --reason TEXT",
		Short:   "Allow one plan that the policy denies",
		Example: joinExamples(`sluice override apply live/app --reason "the bucket is public on purpose"`),
	}
	override := func(ctx context.Context, session session, rootName string) (*result.Approval, error) {
		return session.Override(ctx, flags.selector, rootName, flags.options)
	}
	a.configureApprovalCommand(command, &flags, "Overridden", override)
	flags.addSignFlag(command)
	return command
}

func (a *app) newRevokeCommand() *cobra.Command {
	var flags approvalFlags
	command := &cobra.Command{
		Use:     "revoke OP [GATE]",
		Short:   "Revoke the approvals of a request that has not been applied",
		Example: joinExamples("sluice revoke apply"),
	}
	revoke := func(ctx context.Context, session session, gateName string) (*result.Approval, error) {
		flags.selector.Gate = gateName
		return session.Revoke(ctx, flags.selector, flags.options)
	}
	a.configureApprovalCommand(command, &flags, "Revoked", revoke)
	return command
}

func (a *app) newResetSettingsCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:     "reset-settings OP --reason TEXT",
		Short:   "Activate the branch's approvers and signing keys without approval, if nobody can approve",
		Example: joinExamples(`sluice reset-settings apply --reason "the only signing key is lost"`),
		Args:    cobra.ExactArgs(1),
		RunE: a.withProject(func(ctx context.Context, session session, args []string) error {
			if err := session.ResetSettings(ctx, args[0], reason); err != nil {
				return err
			}
			fmt.Fprintln(a.stderr, "The branch's approvers and signing keys are now active. "+
				"Every run reports this reset until an approved settings change replaces it.")
			return nil
		}),
	}
	addReasonFlag(command, &reason)
	return command
}
