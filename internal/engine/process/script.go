package process

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"
)

const (
	// cancelTimeout is how long a cancelled script has between SIGTERM and SIGKILL.
	cancelTimeout = 10 * time.Second
	// scriptIDVariable marks a script's descendants, including those that leave its process group as "ssh -f" does.
	scriptIDVariable = "SLUICE_SCRIPT_ID"
)

// ScriptResult is the output that a script wrote before it exited.
type ScriptResult struct {
	Stdout, Stderr string
	// StopBackground ends the processes that the script left running. It is never nil.
	StopBackground func()
}

// RunScript runs script with "sh -e" in dir, and returns when the shell exits. Its background processes keep running,
// and their later output is discarded. A script has no state to save, so its process group is terminated if ctx ends.
func RunScript(ctx context.Context, script, dir string, env []string) (ScriptResult, error) {
	result := ScriptResult{StopBackground: func() {}}
	stdout, err := startCapture()
	if err != nil {
		return result, err
	}
	stderr, err := startCapture()
	if err != nil {
		stdout.readOutput()
		return result, err
	}
	marker := scriptIDVariable + "=" + rand.Text()
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout.writer, stderr.writer
	cmd.Env = append(slices.Clip(env), marker)
	cmd.Cancel = func() error { return terminateGroup(cmd.Process) }
	cmd.WaitDelay = cancelTimeout
	setNewProcessGroup(cmd)
	err = cmd.Run()
	result.Stdout, result.Stderr = stdout.readOutput(), stderr.readOutput()
	if cmd.Process != nil {
		result.StopBackground = superviseBackground(cmd.Process, marker, stdout.reader, stderr.reader)
	}
	return result, err
}

// capture reads one output stream of a script. A background process keeps the pipe open, so the end of the script's own
// output is a delimiter and not EOF. The output cannot go to a file, because "> /dev/stderr" truncates it.
type capture struct {
	reader, writer *os.File
	delimiter      []byte
	text           chan string
}

// startCapture creates a pipe and starts a goroutine that reads it. The goroutine collects the text before the
// delimiter, and discards the rest.
func startCapture() (*capture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stream := &capture{reader: reader, writer: writer, delimiter: []byte(rand.Text()), text: make(chan string, 1)}
	go func() {
		stream.text <- readUntilDelimiter(reader, stream.delimiter)
		_, _ = io.Copy(io.Discard, reader)
		_ = reader.Close()
	}()
	return stream, nil
}

// readOutput returns the output so far, and closes the writer. It may be called only once.
func (c *capture) readOutput() string {
	_, _ = c.writer.Write(c.delimiter) // This cannot fail: the reader stays open until it has read the delimiter.
	_ = c.writer.Close()
	return <-c.text
}

// readUntilDelimiter returns the text before delimiter, or all the text if reader ends first.
func readUntilDelimiter(reader io.Reader, delimiter []byte) string {
	var data []byte
	buffer := make([]byte, 32<<10)
	for {
		count, err := reader.Read(buffer)
		start := max(0, len(data)-len(delimiter))
		data = append(data, buffer[:count]...)
		if index := bytes.Index(data[start:], delimiter); index >= 0 {
			return string(data[:start+index])
		}
		if err != nil {
			return string(data)
		}
	}
}
