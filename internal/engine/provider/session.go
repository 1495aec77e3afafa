package provider

import (
	"context"
	"encoding/json"
	"maps"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-ci/sluice/internal/engine/process"
)

// Command describes the engine command that a [Session] serves.
type Command struct {
	// Dir and Env are the working directory and the environment that the engine would give to a provider.
	Dir string
	Env []string
	// PrestartProviders starts one process of each provider immediately, while the engine is still loading.
	PrestartProviders bool
	// Types, unless nil, limits the provider schemas to these resource types. The engine command fails if it needs
	// another type.
	Types TypeSet
}

// Session serves providers to one engine command.
type Session struct{ relays []*relay }

// StartSession starts a relay for each of packages. A provider process normally starts when an RPC needs it.
func StartSession(ctx context.Context, guard *process.Guard, packages []*Package, command Command) (*Session, error) {
	session := &Session{}
	var startups errgroup.Group
	for _, pkg := range packages {
		packageRelay, err := startRelay(guard, pkg, command)
		if err != nil {
			startups.Go(func() error { return err })
			break
		}
		session.relays = append(session.relays, packageRelay)
		if pkg.protocolVersion.Load() == 0 {
			// Start a provider process now and wait for its handshake, which reports the protocol version that
			// TF_REATTACH_PROVIDERS must contain.
			startups.Go(func() error { return packageRelay.startSparePlugin().waitUntilReady(ctx) })
		} else if command.PrestartProviders {
			packageRelay.startSparePlugin()
		}
	}
	if err := startups.Wait(); err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

// GetReattachConfig returns the value of TF_REATTACH_PROVIDERS that connects an engine to the session.
func (s *Session) GetReattachConfig() string {
	config := reattachConfig{}
	for _, relay := range s.relays {
		config[relay.pkg.Address] = newReattachEntry(int(relay.pkg.protocolVersion.Load()), relay.socketPath)
	}
	return config.String()
}

// EncodePlaceholders returns a value of TF_REATTACH_PROVIDERS with which init does not install the providers in
// addresses. The entries name no real socket, because init calls no provider.
func EncodePlaceholders(addresses []string) string {
	if len(addresses) == 0 {
		return ""
	}
	config := reattachConfig{}
	for _, address := range addresses {
		config[address] = newReattachEntry(5, os.DevNull)
	}
	return config.String()
}

// Report is the result of a [Session].
type Report struct {
	// Crashes is the output of the providers that crashed, in the engine's own format. It may contain secrets.
	Crashes string
	// Types has every type that the engine named in a request.
	Types TypeSet
}

// Close stops every process of the session.
func (s *Session) Close() Report {
	report := Report{Types: TypeSet{}}
	for _, relay := range s.relays {
		report.Crashes += relay.close()
		maps.Copy(report.Types, relay.requestedTypes)
	}
	return report
}

// reattachConfig is the content of TF_REATTACH_PROVIDERS, keyed by provider address.
type reattachConfig map[string]reattachEntry

type reattachEntry struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	// Test is set to true, which prevents the engine from killing the process Pid.
	Test bool
	Addr struct{ Network, String string }
}

func newReattachEntry(protocolVersion int, socketPath string) reattachEntry {
	entry := reattachEntry{Protocol: "grpc", ProtocolVersion: protocolVersion, Pid: os.Getpid(), Test: true}
	entry.Addr.Network, entry.Addr.String = "unix", socketPath
	return entry
}

func (c reattachConfig) String() string {
	data, _ := json.Marshal(c) // Strings and numbers always encode.
	return string(data)
}
