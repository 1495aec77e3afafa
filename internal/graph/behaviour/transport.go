package behaviour

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"
)

const (
	maxResponseBytes = 64 << 20

	checkEngineRemedy = "check " + EngineVariable + ", and that the estimator is running"
	checkLogRemedy    = "see the estimator's log"
)

// limitedBuffer is a writer that fails once its content would exceed maxResponseBytes.
type limitedBuffer struct{ content []byte }

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if len(b.content)+len(data) > maxResponseBytes {
		return 0, fmt.Errorf("the response is larger than %d MiB", maxResponseBytes>>20)
	}
	b.content = append(b.content, data...)
	return len(data), nil
}

// postRequest sends body to engineURL, and returns the response body. A returned [Failure] never includes engineURL,
// because the URL can contain an API key.
func postRequest(ctx context.Context, engineURL string, body []byte) ([]byte, *Failure) {
	httpRequest, err := http.NewRequestWithContext(ctx, http.MethodPost, engineURL, bytes.NewReader(body))
	if err != nil {
		return nil, &Failure{causeUnreachable, EngineVariable + " is not a valid URL", checkEngineRemedy}
	}
	httpRequest.Header.Set("Content-Type", "application/json")
	// Redirects are not followed, so that the graph is sent only to the URL that the user configured.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	httpResponse, err := client.Do(httpRequest)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err != nil {
		reason := "the estimator cannot be reached: " + err.Error()
		return nil, &Failure{causeUnreachable, reason, checkEngineRemedy}
	}
	defer httpResponse.Body.Close()
	if httpResponse.StatusCode != http.StatusOK {
		reason := fmt.Sprint("the estimator responded with HTTP status ", httpResponse.StatusCode)
		return nil, &Failure{causeFailed, reason, checkLogRemedy}
	}
	var responseBody limitedBuffer
	if _, err := io.Copy(&responseBody, httpResponse.Body); err != nil {
		return nil, &Failure{causeFailed, "reading the estimator's response: " + err.Error(), checkLogRemedy}
	}
	return responseBody.content, nil
}

// runCommand runs commandLine with stdin as its input, and returns its output. It uses no shell, and passes none of
// the caller's environment variables.
func runCommand(ctx context.Context, commandLine string, stdin []byte) ([]byte, *Failure) {
	arguments, err := shell.Fields(commandLine, func(string) string { return "" })
	if err != nil || len(arguments) == 0 {
		return nil, &Failure{
			Cause:  causeUnreachable,
			Reason: EngineVariable + " is not a single command",
			Remedy: "set the variable to one program and its arguments, quoted as in a shell",
		}
	}
	var stdout, stderr limitedBuffer
	command := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	command.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"}
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	command.WaitDelay = time.Second
	if err := command.Start(); err != nil {
		reason := "the estimator cannot be started: " + err.Error()
		return nil, &Failure{causeUnreachable, reason, "check " + EngineVariable}
	}
	if err := command.Wait(); err != nil {
		reason := "the estimator failed: " + err.Error()
		if log := strings.TrimSpace(string(stderr.content)); log != "" {
			lastLine := log[strings.LastIndexByte(log, '\n')+1:]
			reason += fmt.Sprintf(": %.200s", lastLine)
		}
		remedy := "run the command manually; Sluice passes none of your environment variables to it"
		return nil, &Failure{causeFailed, reason, remedy}
	}
	return stdout.content, nil
}
