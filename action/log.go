package action

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/console"
)

// WriteGroup writes text to the log under title. In CI, the group is collapsible.
func (j *Job) WriteGroup(title, text string) {
	title = console.Escape(strings.ReplaceAll(title, "\n", " "))
	text = strings.TrimRight(console.Escape(text), "\n")
	// The token is random, so that text cannot contain the marker that resumes commands or ends the section.
	token := rand.Text()
	switch {
	case usesActionsProtocol(j.Forge):
		j.writeRawLog("::group::%s\n::stop-commands::%s\n%s\n::%[2]s::\n::endgroup::\n",
			escapeCommandData(title), token, text)
	case j.Forge == forge.GitLab:
		section := fmt.Sprintf("%d:%s", time.Now().Unix(), strings.ToLower(token))
		j.writeRawLog("\x1b[0Ksection_start:%s[collapsed=true]\r\x1b[0K%s\n%s\n\x1b[0Ksection_end:%[1]s\r\x1b[0K\n",
			section, title, text)
	default:
		j.writeRawLog("\n== %s\n%s\n", title, text)
	}
}

// SupportsAnnotations reports whether the forge shows an annotation at its file and line, and not only in the log.
func (j *Job) SupportsAnnotations() bool { return usesActionsProtocol(j.Forge) }

// AnnotateError reports message as an error at file and line. file is relative to the repository's root directory. An
// empty file or a line of 0 is omitted.
func (j *Job) AnnotateError(file string, line int, message string) {
	var location, properties string
	switch {
	case file != "" && line > 0:
		location = fmt.Sprintf("%s:%d: ", file, line)
		properties = fmt.Sprintf(" file=%s,line=%d", escapeCommandProperty(file), line)
	case file != "":
		location = file + ": "
		properties = " file=" + escapeCommandProperty(file)
	}
	if j.SupportsAnnotations() {
		j.writeRawLog("::error%s::%s\n", properties, escapeCommandData(console.Escape(message)))
	} else {
		j.writeRawLog("%s\n", console.Escape(location+message))
	}
}

// AnnotateWarning reports message as a warning at file and line. It does nothing if [Job.SupportsAnnotations] is false.
func (j *Job) AnnotateWarning(file string, line int, message string) {
	if j.SupportsAnnotations() {
		j.writeRawLog("::warning file=%s,line=%d::%s\n",
			escapeCommandProperty(file), line, escapeCommandData(console.Escape(message)))
	}
}

// MaskSecret tells the runner to hide secret in the rest of the job's log. GitLab's runner has no such command.
func (j *Job) MaskSecret(secret string) {
	if usesActionsProtocol(j.Forge) && strings.TrimSpace(secret) != "" {
		j.writeRawLog("::add-mask::%s\n", escapeCommandData(secret))
	}
}

// writeRawLog writes formatted text to the job's log without escaping it. It bypasses a [console.Writer], so that it
// can write runner commands. The caller must escape args.
func (j *Job) writeRawLog(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintf(console.Unwrap(j.log), format, args...)
}

// escapeCommandData escapes the DATA of a workflow command, "::NAME KEY=PROPERTY::DATA".
func escapeCommandData(text string) string {
	return strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A").Replace(text)
}

// escapeCommandProperty escapes a PROPERTY of a workflow command, "::NAME KEY=PROPERTY::DATA".
func escapeCommandProperty(text string) string {
	return strings.NewReplacer(":", "%3A", ",", "%2C").Replace(escapeCommandData(console.Escape(text)))
}
