package provider

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sluice-ci/sluice/internal/engine/process"
)

// hostName is the argv[0] with which the running executable acts as a host: a helper process that runs a [Session].
const hostName = "provider-relay"

// init checks whether this process was started as a host (see hostName). If so, it serves one session and exits. That
// happens before main, so any program that imports this package can be a host with no code of its own.
func init() {
	if parent, isHost := process.ConnectToParent(hostName); isHost {
		runHost(parent)
		os.Exit(0)
	}
}

// hostRequest is the first message to a host. The data of the packages' cached responses follows it.
type hostRequest struct {
	SocketDir string
	Command   Command
	Packages  []packageSnapshot
}

// hostResponse is the response to a [hostRequest].
type hostResponse struct{ ReattachConfig, Error string }

// hostShutdown is the second and last message to a host. The response is a [Report].
type hostShutdown bool

// packageSnapshot is a copy of a [Package] and its cache, so that the host does not load a schema again.
type packageSnapshot struct {
	Address, Version, Executable string
	ProtocolVersion              int32
	NeedsSchemaCall              bool
	Cache                        cacheSnapshot
}

func (p *Package) takeSnapshot() packageSnapshot {
	return packageSnapshot{
		Address: p.Address, Version: p.Version, Executable: p.executable,
		ProtocolVersion: p.protocolVersion.Load(),
		NeedsSchemaCall: p.needsSchemaCall.Load(),
		Cache:           p.cache.takeSnapshot(),
	}
}

// restorePackage rebuilds the package, and reads the data of its cached responses from responseData.
func (s packageSnapshot) restorePackage(responseData io.Reader) (*Package, error) {
	info, err := os.Stat(s.Executable)
	if err != nil {
		return nil, err
	}
	pkg := &Package{Address: s.Address, Version: s.Version, executable: s.Executable, verifiedInfo: info}
	pkg.protocolVersion.Store(s.ProtocolVersion)
	pkg.needsSchemaCall.Store(s.NeedsSchemaCall)
	return pkg, pkg.cache.restoreSnapshot(s.Cache, responseData)
}

// HostedSession is a [Session] in a separate process. If Sluice is killed, that process and its providers continue
// until the engine has exited, so a resource that is being created is still saved in the state.
type HostedSession struct {
	host           *process.Helper
	encoder        *gob.Encoder
	decoder        *gob.Decoder
	reattachConfig string
}

// StartHostedSession starts a [Session] for packages in a separate process, which continues if Sluice is killed. Use it
// instead of [StartSession] for a command that changes infrastructure.
func StartHostedSession(guard *process.Guard, packages []*Package, command Command) (*HostedSession, error) {
	request := hostRequest{SocketDir: guard.Dir, Command: command}
	for _, pkg := range packages {
		if err := pkg.checkExecutableUnchanged(); err != nil {
			return nil, err
		}
		request.Packages = append(request.Packages, pkg.takeSnapshot())
	}
	host, err := guard.StartHelper(hostName)
	if err != nil {
		return nil, fmt.Errorf("starting the provider relay: %w; set SLUICE_PLAIN=1 to run without it", err)
	}
	session := &HostedSession{host: host, encoder: gob.NewEncoder(host), decoder: gob.NewDecoder(host)}
	var response hostResponse
	if err := session.sendRequest(request, &response, request.Packages...); err != nil {
		return nil, errors.Join(err, host.Stop())
	}
	if response.Error != "" {
		return nil, errors.Join(errors.New(response.Error), host.Stop())
	}
	session.reattachConfig = response.ReattachConfig
	return session, nil
}

// sendRequest sends request and the cached responses of packages to the host, and decodes its reply into response.
func (s *HostedSession) sendRequest(request, response any, packages ...packageSnapshot) error {
	err := s.encoder.Encode(request)
	for _, pkg := range packages {
		if err == nil {
			err = pkg.Cache.writeResponses(s.host)
		}
	}
	if err == nil {
		err = s.decoder.Decode(response)
	}
	if err != nil {
		return fmt.Errorf("the provider relay process exited: %w; set SLUICE_PLAIN=1 to run without the relay", err)
	}
	return nil
}

// GetReattachConfig returns the value of TF_REATTACH_PROVIDERS that connects an engine to the session.
func (s *HostedSession) GetReattachConfig() string { return s.reattachConfig }

// Close stops the host and every provider process of the session.
func (s *HostedSession) Close() Report {
	var report Report
	requestErr := s.sendRequest(hostShutdown(true), &report)
	stopErr := s.host.Stop()
	if requestErr != nil {
		report.Crashes = fmt.Sprintf("\nError: %v\n", errors.Join(requestErr, stopErr))
	}
	return report
}

// runHost serves one session in a host process. It ignores errors in writing to parent: they mean that the parent was
// killed, which the host must survive.
func runHost(parent *process.Connection) {
	// Share one buffered reader with startSession, because gob would otherwise create its own buffer and consume the
	// response data that follows the request.
	input := bufio.NewReader(parent)
	encoder, decoder := gob.NewEncoder(parent), gob.NewDecoder(input)
	var request hostRequest
	if err := decoder.Decode(&request); err != nil {
		return
	}
	session, err := request.startSession(input)
	if err != nil {
		_ = encoder.Encode(hostResponse{Error: err.Error()})
		return
	}
	_ = encoder.Encode(hostResponse{ReattachConfig: session.GetReattachConfig()})
	if err := decoder.Decode(new(hostShutdown)); err != nil {
		// The parent was killed, so keep serving the engine. The guard kills this process group once the engine has
		// exited.
		select {}
	}
	_ = encoder.Encode(session.Close())
}

// startSession restores the request's packages, and starts a [Session] for them in the host process. It reads the
// content of their cached responses from responseData.
func (r hostRequest) startSession(responseData io.Reader) (*Session, error) {
	var packages []*Package
	for _, snapshot := range r.Packages {
		pkg, err := snapshot.restorePackage(responseData)
		if err != nil {
			return nil, err
		}
		packages = append(packages, pkg)
	}
	return StartSession(context.Background(), process.InheritGuard(r.SocketDir), packages, r.Command)
}
