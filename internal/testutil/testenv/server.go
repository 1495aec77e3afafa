package testenv

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const (
	// startTimeout is long because the whole suite may share two cores.
	startTimeout        = 2 * time.Minute
	healthCheckInterval = 25 * time.Millisecond
	healthCheckTimeout  = 5 * time.Second
)

// lazyGCEnv makes a Go program collect garbage only near a memory limit. That halves the CPU time of starting Gitea,
// which starts itself again for each git hook of each push.
var lazyGCEnv = []string{"GOGC=off", "GOMEMLIMIT=400MiB"}

// findFreeAddress returns a loopback host:port on which nothing listens.
func findFreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// startServer starts cmd, waits until healthURL responds with 200, and kills the server when the test ends.
func startServer(t testing.TB, cmd *exec.Cmd, healthURL string) {
	t.Helper()
	logFile, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	requireNoError(t, err)
	defer logFile.Close()
	cmd.Stdout, cmd.Stderr = logFile, logFile
	cmd.SysProcAttr = newUnprivilegedAttributes()
	requireNoError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Any exit before the cleanup is a failure, whatever its status.
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // The server may have exited already.
		<-exited
	})
	timeout := time.After(startTimeout)
	for !isHealthy(healthURL) {
		select {
		case <-time.After(healthCheckInterval):
			continue
		case <-exited:
		case <-timeout:
		}
		log, _ := os.ReadFile(logFile.Name())
		t.Fatalf("%s did not start:\n%s", cmd, log)
	}
}

func isHealthy(url string) bool {
	response, err := (&http.Client{Timeout: healthCheckTimeout}).Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func sendRequest(t testing.TB, request *http.Request) (status int, body []byte) {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	requireNoError(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	requireNoError(t, err)
	return response.StatusCode, body
}

// createServerDir creates a directory for a server's data. Unlike with t.TempDir, the test does not fail if a child of
// the stopped server is still writing there during the cleanup.
func createServerDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sluice-server-")
	requireNoError(t, err)
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Log(err)
		}
	})
	return dir
}
