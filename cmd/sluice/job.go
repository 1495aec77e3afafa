package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) newInstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "install",
		Short:   "Download the engine and the tools, and print their directories",
		Example: joinExamples(`export PATH="$(sluice install):$PATH"`),
		Args:    cobra.NoArgs,
		RunE: a.withProject(func(ctx context.Context, session session, _ []string) error {
			executables, err := session.Install(ctx)
			if err != nil {
				return err
			}
			var dirs []string
			for _, executable := range executables {
				dir := filepath.Dir(executable)
				if slices.Contains(dirs, dir) {
					continue
				}
				dirs = append(dirs, dir)
				if err := session.job.AddPath(dir); err != nil {
					return err
				}
			}
			_, err = fmt.Fprintln(a.stdout, strings.Join(dirs, string(os.PathListSeparator)))
			return err
		}),
	}
}

func (a *app) newAuthCommand() *cobra.Command {
	var recordOnly bool
	command := &cobra.Command{
		Use:     "auth OP",
		Short:   "Write the OIDC token files for an Op's cloud identity, and export their variables",
		Example: joinExamples(`exports=$(sluice auth apply) && eval "$exports"`),
		Args:    cobra.ExactArgs(1),
		RunE: a.withProject(func(ctx context.Context, session session, args []string) error {
			signIn := session.WriteCredentials
			if recordOnly {
				signIn = session.RecordSignIn
			}
			variables, err := signIn(ctx, args[0])
			if err != nil {
				return err
			}
			return session.job.ExportVariables(variables, a.stdout)
		}),
	}
	command.Flags().BoolVar(&recordOnly, "record", false,
		"write no token; record the credentials that the cloud sign-in actions exported, so that a run can renew them")
	return command
}

func (a *app) newNoticeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "notice OP",
		Short:   "Post or update the notice that shows an Op's approval request and apply result",
		Example: joinExamples("sluice notice apply"),
		Args:    cobra.ExactArgs(1),
		RunE: a.withProject(func(ctx context.Context, session session, args []string) error {
			return session.PublishNotices(ctx, args[0])
		}),
	}
}

// newCommentHandlerCommand returns the subcommand named "command", which executes a /sluice comment.
func (a *app) newCommentHandlerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "command",
		Short:   "Execute the /sluice comment that started this job",
		Example: joinExamples("sluice command"),
		Args:    cobra.NoArgs,
		RunE: a.withProject(func(ctx context.Context, session session, _ []string) error {
			reply, err := session.HandleComment(ctx)
			if reply != "" {
				session.job.WriteGroup("Reply", reply)
			}
			return err
		}),
	}
}
