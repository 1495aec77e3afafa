package action

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// maxSummarySize is GitHub's and Forgejo's limit for one step's summary. They do not show a larger summary at all.
const maxSummarySize = 1 << 20

// AppendSummary appends markdown to the step's summary, if the runner supports one. It truncates markdown to keep the
// summary within the forge's limit.
func (j *Job) AppendSummary(markdown string) error {
	return j.appendToRunnerFile("GITHUB_STEP_SUMMARY", func(fileSize int) string {
		// The notice precedes the text, because truncation may leave a code fence open.
		const notice = "_This summary is truncated. The job's log has the rest._\n\n"
		availableSize := maxSummarySize - fileSize - len("\n")
		switch {
		case len(markdown) <= availableSize:
			return markdown + "\n"
		case availableSize < len(notice):
			return ""
		}
		return notice + strings.ToValidUTF8(markdown[:availableSize-len(notice)], "") + "\n"
	})
}

// SetOutput sets the step output called name to value, if the runner supports outputs.
func (j *Job) SetOutput(name, value string) error {
	if err := validateName(name, "_-"); err != nil {
		return err
	}
	return j.appendToRunnerFile("GITHUB_OUTPUT", func(int) string { return formatAssignment(name, value) })
}

// AddPath adds dir to the PATH of later steps, if the runner supports that.
func (j *Job) AddPath(dir string) error {
	if strings.ContainsAny(dir, "\r\n") {
		return fmt.Errorf("cannot add %q to PATH: the name contains a line break; use another directory", dir)
	}
	return j.appendToRunnerFile("GITHUB_PATH", func(int) string { return dir + "\n" })
}

// ExportVariables sets the NAME=value pairs of env for later steps. If the runner does not support that, it writes
// export commands to stdout instead, for a POSIX shell to eval.
func (j *Job) ExportVariables(env []string, stdout io.Writer) error {
	var assignments, shellScript strings.Builder
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if err := validateName(name, "_"); err != nil {
			return err
		}
		assignments.WriteString(formatAssignment(name, value))
		fmt.Fprintf(&shellScript, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	if j.getenv("GITHUB_ENV") != "" {
		return j.appendToRunnerFile("GITHUB_ENV", func(int) string { return assignments.String() })
	}
	_, err := io.WriteString(stdout, shellScript.String())
	return err
}

// formatAssignment returns a multi-line entry for GITHUB_OUTPUT or GITHUB_ENV. The delimiter is random, so that value
// cannot contain it.
func formatAssignment(name, value string) string {
	delimiter := "sluice_" + rand.Text()
	return fmt.Sprintf("%s<<%s\n%s\n%s\n", name, delimiter, value, delimiter)
}

// validateName returns an error unless name is non-empty and consists of letters, digits and the characters in the
// string punctuation.
func validateName(name, punctuation string) error {
	if name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789"+punctuation) != "" {
		return fmt.Errorf("%q is not a valid name for an output or environment variable; "+
			"use one or more ASCII letters, digits or characters from %q", name, punctuation)
	}
	return nil
}

// appendToRunnerFile appends the result of buildText to the file whose path is the value of the environment variable
// named variable. buildText receives the file's current size in bytes. If the variable is not set, nothing is written.
func (j *Job) appendToRunnerFile(variable string, buildText func(fileSize int) string) error {
	path := j.getenv(variable)
	if path == "" {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("writing to the file that $%s names: %w", variable, err)
	}
	info, err := file.Stat()
	if err == nil {
		_, err = file.WriteString(buildText(int(info.Size())))
	}
	return errors.Join(err, file.Close())
}
