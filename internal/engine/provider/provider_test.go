//go:build unix

package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/sluice-ci/sluice/internal/engine/process"
)

// The tests of package engine use real providers. Here the test binary acts as an older provider, for the behaviour
// that those do not have.
func TestMain(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") != "" {
		panic(runFakeProvider())
	}
	os.Exit(m.Run())
}

// runFakeProvider responds to a call with its PID, but only after a schema call.
func runFakeProvider() error {
	socketPath := filepath.Join(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"), fmt.Sprint("old", os.Getpid()))
	listener, err := net.Listen("unix", socketPath)
	if err != nil {
		return err
	}
	fmt.Printf("1|5|unix|%s|grpc|\n", socketPath)
	var hasSentSchema atomic.Bool
	handleCall := func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		switch path.Base(method) {
		case "Shutdown":
			os.Exit(0)
		case "StreamStdio":
			return nil
		case "Echo":
			return copyMessages(stream, stream)
		case "GetSchema":
			hasSentSchema.Store(true)
		case "PrepareProviderConfig":
			waitForSecondProcess()
		}
		if !hasSentSchema.Load() {
			return status.Error(codes.FailedPrecondition, "no schema call came first")
		}
		response := fmt.Append(nil, os.Getpid())
		return stream.SendMsg(&response)
	}
	return grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.UnknownServiceHandler(handleCall)).Serve(listener)
}

// waitForSecondProcess is a barrier: it returns once two processes in this working directory have called it.
func waitForSecondProcess() {
	_ = os.WriteFile(fmt.Sprint(os.Getpid()), nil, 0o600)
	for {
		if entries, _ := os.ReadDir("."); len(entries) >= 2 {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a package of the fake provider, and a root directory in which to run it.
type fixture struct {
	*testing.T
	guard *process.Guard
	pkg   *Package
	dir   string
}

func newFixture(t *testing.T) fixture {
	executable, err := os.Executable()
	requireNoError(t, err)
	packageDir := t.TempDir()
	requireNoError(t, os.Symlink(executable, filepath.Join(packageDir, "terraform-provider-old_v1")))
	pkg, err := Open("example.test/sluice/old", "1.0.0", packageDir)
	requireNoError(t, err)
	rootDir := t.TempDir()
	guard, err := process.NewGuard(t.TempDir())
	requireNoError(t, err)
	t.Cleanup(guard.Close)
	return fixture{T: t, guard: guard, pkg: pkg, dir: rootDir}
}

func (f fixture) startSession() *Session {
	session, err := StartSession(f.Context(), f.guard, []*Package{f.pkg}, Command{Dir: f.dir})
	requireNoError(f.T, err)
	f.Cleanup(func() { session.Close() })
	return session
}

// connectInstance opens a connection to session, as an engine does for each provider instance.
func (f fixture) connectInstance(session interface{ GetReattachConfig() string }) *grpc.ClientConn {
	var config reattachConfig
	requireNoError(f.T, json.Unmarshal([]byte(session.GetReattachConfig()), &config))
	conn, err := grpc.NewClient("unix://"+config[f.pkg.Address].Addr.String,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{})))
	requireNoError(f.T, err)
	f.Cleanup(func() { _ = conn.Close() })
	return conn
}

// callMethod returns the PID of the provider process that responded.
func (f fixture) callMethod(conn *grpc.ClientConn, method, request string) (pid string, err error) {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	var response []byte
	err = conn.Invoke(ctx, "/tfplugin5.Provider/"+method, new([]byte(request)), &response)
	return string(response), err
}

func TestEachInstanceGetsADedicatedInitialisedProcess(t *testing.T) {
	fixture := newFixture(t)
	session := fixture.startSession()
	isPIDUsed := map[string]bool{}
	for range 3 {
		conn := fixture.connectInstance(session)
		_, err := fixture.callMethod(conn, "GetSchema", "")
		requireNoError(t, err)
		pid, err := fixture.callMethod(conn, "Configure", "")
		requireNoError(t, err)
		laterPID, _ := fixture.callMethod(conn, "ValidateResourceTypeConfig", "")
		if laterPID != pid || isPIDUsed[pid] {
			t.Errorf("configured process %s, then reached %s; other instances use %v", pid, laterPID, isPIDUsed)
		}
		isPIDUsed[pid] = true
	}
}

func TestDifferentValidationsRunConcurrently(t *testing.T) {
	fixture := newFixture(t)
	var group errgroup.Group
	for _, providerBlock := range []string{"east", "west"} {
		conn := fixture.connectInstance(fixture.startSession())
		_, err := fixture.callMethod(conn, "GetSchema", "")
		requireNoError(t, err)
		group.Go(func() error {
			_, err := fixture.callMethod(conn, "PrepareProviderConfig", providerBlock)
			return err
		})
	}
	requireNoError(t, group.Wait())
}

func TestUnknownCallsStreamInBothDirections(t *testing.T) {
	fixture := newFixture(t)
	conn := fixture.connectInstance(fixture.startSession())
	description := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	stream, err := conn.NewStream(t.Context(), description, "/tfplugin5.Provider/Echo")
	requireNoError(t, err)
	for _, sent := range []string{"one", "", "three"} {
		requireNoError(t, stream.SendMsg(new([]byte(sent))))
		var received []byte
		requireNoError(t, stream.RecvMsg(&received))
		if string(received) != sent {
			t.Errorf("sent %q, received %q", sent, received)
		}
	}
	requireNoError(t, stream.CloseSend())
	if err := stream.RecvMsg(new([]byte)); err != io.EOF { //nolint:errorlint // gRPC returns it unwrapped.
		t.Errorf("the stream ended with %v, expected EOF", err)
	}
}

func TestSocketsArePrivateAndRemovedOnClose(t *testing.T) {
	fixture := newFixture(t)
	session := fixture.startSession()
	info, err := os.Stat(filepath.Dir(session.relays[0].socketPath))
	requireNoError(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("the socket directory has mode %v, expected 0700", info.Mode())
	}
	if report := session.Close(); report.Crashes != "" {
		t.Error(report.Crashes)
	}
	if remaining, _ := os.ReadDir(fixture.guard.Dir); len(remaining) > 0 {
		t.Errorf("the socket directory still has %v", remaining)
	}
}
