// Package git runs the git commands that the rest of Sluice needs.
//
// Only a [Completer] modifies the work tree, and only by adding content that the checkout lacks. No error contains the
// credentials of a URL.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/origin"
)

// Repo is a git checkout.
type Repo struct {
	// Dir is the top-level directory of the work tree.
	Dir string
	// Disposable marks a checkout that cannot contain a user's local work, such as that of a CI job.
	Disposable bool
	// env is added to git's environment. Passing a token this way keeps it off the disk and the command line.
	env []string
	// token is the forge token that was passed to [Repo.Authenticate], or "" if there is none.
	token string
	// inheritedDownloader has the credentials for an exported commit, whose git configuration has none.
	inheritedDownloader *downloader
}

const (
	literalPathspecs = "GIT_LITERAL_PATHSPECS=1"
	disablePrompts   = "GIT_TERMINAL_PROMPT=0"
)

// Open finds the checkout that contains dir. prefix is the slash-separated path of dir relative to the top-level
// directory, or "." if dir is that directory.
func Open(ctx context.Context, dir string) (repo *Repo, prefix string, err error) {
	output, err := (&Repo{Dir: dir}).runText(ctx, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return nil, "", fmt.Errorf(`cannot find a git checkout that contains %s: %w; `+
			`run Sluice in a checkout, or run "git init"`, dir, err)
	}
	topLevel, prefix, _ := strings.Cut(output, "\n")
	return &Repo{Dir: topLevel}, cmp.Or(strings.TrimSuffix(prefix, "/"), "."), nil
}

// withEnv returns a copy of r that adds env to git's environment.
func (r *Repo) withEnv(env ...string) *Repo {
	extended := *r
	extended.env = slices.Concat(r.env, env)
	return &extended
}

// Error is the failure of a git command.
type Error struct {
	// Command is the subcommand, such as "fetch".
	Command string
	Stderr  string
	Err     error
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: %v", e.Command, e.Err)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Stderr)
}

func (e *Error) Unwrap() error { return e.Err }

// hasExitCode reports whether err means that git ran and exited with code. Some commands exit with 1 to report a
// negative result, such as "not found".
func hasExitCode(err error, code int) bool {
	exitErr, ok := errors.AsType[*exec.ExitError](err)
	return ok && exitErr.ExitCode() == code
}

func (r *Repo) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.Dir
	cmd.Env = slices.Concat(os.Environ(), []string{"GIT_OPTIONAL_LOCKS=0"}, r.env)
	return cmd
}

// runCommand runs git with args, and returns its standard output. stdin may be nil.
func (r *Repo) runCommand(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := r.newCommand(ctx, args...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	output, err := cmd.Output()
	if err != nil {
		return output, r.newError(ctx, args, stderr.String(), err)
	}
	return output, nil
}

// runText runs git with args and no input, and returns its standard output without the final newline.
func (r *Repo) runText(ctx context.Context, args ...string) (string, error) {
	output, err := r.runCommand(ctx, nil, args...)
	return strings.TrimRight(string(output), "\r\n"), err
}

// newError returns the [*Error] for the git command that ran with args and failed with err. It removes the credentials
// of URLs from stderr.
func (r *Repo) newError(ctx context.Context, args []string, stderr string, err error) *Error {
	for args[0] == "-c" {
		args = args[2:]
	}
	if stderr != "" {
		stderr = origin.RedactText(stderr, r.GetOriginURL(context.WithoutCancel(ctx)))
	}
	return &Error{Command: args[0], Stderr: strings.TrimSpace(stderr), Err: err}
}

// joinRecords returns the input for a command that reads paths with -z --stdin.
func joinRecords(paths []string) io.Reader {
	return strings.NewReader(strings.Join(paths, "\x00") + "\x00")
}

// splitRecords yields the non-empty records in the output of a command that ran with -z.
func splitRecords[T string | []byte](output T) iter.Seq[string] {
	return strings.FieldsFuncSeq(string(output), func(char rune) bool { return char == 0 })
}
