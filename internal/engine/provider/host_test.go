//go:build unix

package provider

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestHostUsesTheCacheOfItsParent(t *testing.T) {
	fixture := newFixture(t)
	firstPID, err := fixture.callMethod(fixture.connectInstance(fixture.startSession()), "GetSchema", "")
	requireNoError(t, err)
	hosted, err := StartHostedSession(fixture.guard, []*Package{fixture.pkg}, Command{Dir: fixture.dir})
	requireNoError(t, err)
	conn := fixture.connectInstance(hosted)
	schemaPID, err := fixture.callMethod(conn, "GetSchema", "")
	requireNoError(t, err)
	configuredPID, err := fixture.callMethod(conn, "Configure", "")
	requireNoError(t, err)
	if schemaPID != firstPID || configuredPID == firstPID {
		t.Errorf("schema from process %s, Configure from %s; expected only the schema from %s",
			schemaPID, configuredPID, firstPID)
	}
	if crashes := hosted.Close().Crashes; crashes != "" {
		t.Errorf("Close reported %q, expected no crash", crashes)
	}
}

func TestCrashedSparePluginIsReplaced(t *testing.T) {
	fixture := newFixture(t)
	session := fixture.startSession()
	conn := fixture.connectInstance(session)
	crashedPID, err := fixture.callMethod(conn, "GetSchema", "")
	requireNoError(t, err)
	pid, err := strconv.Atoi(crashedPID)
	requireNoError(t, err)
	requireNoError(t, syscall.Kill(pid, syscall.SIGKILL))
	<-session.relays[0].plugins[0].exited
	replacementPID, err := fixture.callMethod(conn, "Configure", "")
	if err != nil || replacementPID == crashedPID {
		t.Errorf("Configure returned %q, %v; expected a process other than %s", replacementPID, err, crashedPID)
	}
}

func TestStartupMessageOfAnExitingProviderIsReported(t *testing.T) {
	fixture := newFixture(t)
	dir := t.TempDir()
	script := []byte("#!/bin/sh\necho unsupported platform\nexit 1\n")
	requireNoError(t, os.WriteFile(filepath.Join(dir, "terraform-provider-broken"), script, 0o700))
	broken, err := Open("example.test/sluice/broken", "1.0.0", dir)
	requireNoError(t, err)
	for range 20 {
		_, err := StartSession(t.Context(), fixture.guard, []*Package{broken}, Command{Dir: dir})
		if err == nil || !strings.Contains(err.Error(), "unsupported platform") {
			t.Fatalf("StartSession returned %v, expected the provider's message", err)
		}
	}
}
