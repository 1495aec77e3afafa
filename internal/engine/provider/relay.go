package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/sluice-ci/sluice/internal/engine/process"
)

// flowControlWindow is large enough, in bytes, to send a schema of several megabytes without waiting for an
// acknowledgement.
const flowControlWindow = 16 << 20

// socketCount numbers the sockets of this process.
var socketCount atomic.Int64

// relay is the gRPC proxy between one engine command and the processes of one provider. The engine opens one
// connection for each instance of the provider.
type relay struct {
	guard      *process.Guard
	pkg        *Package
	command    Command
	socketPath string
	server     *grpc.Server
	listener   net.Listener

	mu      sync.Mutex
	plugins []*plugin
	// sparePlugin is a provider process that has never been configured. All engine connections share it until they need
	// a process of their own. It then becomes the dedicated process of one connection, if it is idle.
	sparePlugin    *plugin
	requestedTypes TypeSet
}

// instance is one connection from the engine, which stands for one instance of the provider. dedicatedPlugin is the
// process that serves only this connection. It is nil until the connection's first statefulCall.
type instance struct{ dedicatedPlugin *plugin }

// instanceKey is the context key of a connection's *instance.
type instanceKey struct{}

// startRelay starts a gRPC server for pkg on a new Unix socket in guard.Dir. It starts no provider process.
func startRelay(guard *process.Guard, pkg *Package, command Command) (*relay, error) {
	// The name includes the PID, because Sluice and its host processes share the directory.
	socketPath := filepath.Join(guard.Dir, fmt.Sprintf("%d-%d", os.Getpid(), socketCount.Add(1)))
	listener, err := net.Listen("unix", socketPath)
	if err != nil {
		return nil, err
	}
	started := &relay{
		guard: guard, pkg: pkg, command: command, socketPath: socketPath, listener: listener, requestedTypes: TypeSet{},
	}
	started.server = grpc.NewServer(
		grpc.UnknownServiceHandler(started.handleCall), grpc.StatsHandler(instanceTagger{}), grpc.WaitForHandlers(true),
		grpc.ForceServerCodec(rawCodec{}), grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.InitialWindowSize(flowControlWindow), grpc.InitialConnWindowSize(flowControlWindow))
	go func() { _ = started.server.Serve(listener) }() // Serve returns when the relay is closed.
	return started, nil
}

// close stops the server and every plugin, and returns the reports of the plugins that crashed.
func (r *relay) close() (crashReports string) {
	r.server.Stop()
	_ = r.listener.Close() // Stop has closed it already, unless Serve had not started yet.
	var shutdowns sync.WaitGroup
	for _, plugin := range r.plugins {
		shutdowns.Go(plugin.stopProcess)
	}
	shutdowns.Wait()
	for _, plugin := range r.plugins {
		crashReports += plugin.crashReport
	}
	return crashReports
}

// handleCall handles one RPC from the engine. It serves a cacheable RPC through the cache, and forwards any other to a
// provider process. It rejects the methods outside the provider protocol, such as the one that shuts a plugin down.
func (r *relay) handleCall(_ any, engineStream grpc.ServerStream) error {
	ctx := engineStream.Context()
	method, _ := grpc.MethodFromServerStream(engineStream)
	if !strings.HasPrefix(method, "/tfplugin") {
		return status.Error(codes.Unimplemented, "the provider relay forwards only provider protocol methods")
	}
	var request []byte
	if err := engineStream.RecvMsg(&request); err != nil {
		return err
	}
	kind := classifyMethod(path.Base(method))
	if kind.isCacheable() {
		response, err := r.callCached(ctx, kind, method, request)
		if err != nil {
			return err
		}
		return engineStream.SendMsg(&response)
	}
	r.recordRequestedType(request)
	return r.callPlugin(ctx, kind, func(conn *grpc.ClientConn) error {
		return forwardCall(engineStream, conn, method, request)
	})
}

// callCached returns the provider's response to request, an RPC to the cacheable method. It invokes the provider only
// if the response is not cached. It removes the schemas that the command does not need from the result.
func (r *relay) callCached(ctx context.Context, kind callKind, method string, request []byte) ([]byte, error) {
	fetchResponse := func() (response []byte, err error) {
		err = r.callPlugin(ctx, kind, func(conn *grpc.ClientConn) error {
			return conn.Invoke(ctx, method, &request, &response)
		})
		if err == nil && kind == schemaCall && !isSchemaCallOptional(response) {
			r.pkg.needsSchemaCall.Store(true)
		}
		return response, err
	}
	response, err := r.pkg.cache.getResponse(ctx, kind, r.command.computeCacheKey(kind, request), fetchResponse)
	return r.command.Types.filterSchemas(kind, response), err
}

// callPlugin selects the provider process for the engine connection in ctx, waits until that process is ready, and
// calls sendCall with the gRPC connection to it. kind is the kind of RPC that sendCall makes.
func (r *relay) callPlugin(ctx context.Context, kind callKind, sendCall func(*grpc.ClientConn) error) error {
	selected := r.acquirePlugin(ctx.Value(instanceKey{}).(*instance), kind)
	defer selected.activeCallCount.Add(-1)
	if err := selected.waitUntilReady(ctx); err != nil {
		return status.Error(codes.Unknown, err.Error())
	}
	if kind != schemaCall && r.pkg.needsSchemaCall.Load() {
		selected.ensureSchemaCall()
	}
	return sendCall(selected.conn)
}

// acquirePlugin returns the provider process that must handle an RPC of the given kind from caller, and increments its
// activeCallCount. Until its first statefulCall, caller shares the spare process. That call gives caller a dedicated
// process: the spare one if it is idle, and otherwise a new one.
func (r *relay) acquirePlugin(caller *instance, kind callKind) *plugin {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sparePlugin != nil && r.sparePlugin.hasExited() {
		r.sparePlugin = nil
	}
	if caller.dedicatedPlugin == nil && kind == statefulCall {
		if r.sparePlugin != nil && r.sparePlugin.activeCallCount.Load() == 0 {
			caller.dedicatedPlugin = r.sparePlugin
			r.sparePlugin = nil
		} else {
			caller.dedicatedPlugin = r.addPlugin()
		}
	}
	selected := caller.dedicatedPlugin
	if selected == nil {
		if r.sparePlugin == nil {
			r.sparePlugin = r.addPlugin()
		}
		selected = r.sparePlugin
	}
	selected.activeCallCount.Add(1)
	return selected
}

func (r *relay) startSparePlugin() *plugin {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sparePlugin = r.addPlugin()
	return r.sparePlugin
}

// addPlugin starts another process of the provider. The caller must hold r.mu.
func (r *relay) addPlugin() *plugin {
	started := startPlugin(r.guard, r.pkg, r.command)
	r.plugins = append(r.plugins, started)
	return started
}

// recordRequestedType adds the resource type that request names to r.requestedTypes. It reads protobuf field 1, which
// is type_name in every request about a resource. For other requests this adds an unused key.
func (r *relay) recordRequestedType(request []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requestedTypes[string(findField(request, typeNameField))] = true
}

// forwardCall proxies one RPC from engineStream to the provider at conn. It sends firstRequest, which the caller has
// already read from engineStream, and then copies messages in both directions until the provider ends the RPC.
func forwardCall(engineStream grpc.ServerStream, conn *grpc.ClientConn, method string, firstRequest []byte) error {
	ctx, cancel := context.WithCancel(engineStream.Context())
	defer cancel()
	providerStream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		// Forward the engine's messages to the provider. Errors are ignored here, because a failure of either stream
		// also ends the copyMessages call below, which returns the error.
		if providerStream.SendMsg(&firstRequest) == nil && copyMessages(providerStream, engineStream) == nil {
			_ = providerStream.CloseSend()
		}
	}()
	return copyMessages(engineStream, providerStream)
}

type messageStream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// copyMessages copies messages until source ends.
func copyMessages(destination, source messageStream) error {
	for {
		var message []byte
		err := source.RecvMsg(&message)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := destination.SendMsg(&message); err != nil {
			return err
		}
	}
}

// instanceTagger is a [stats.Handler] that adds a new instance to the context of each connection.
type instanceTagger struct{}

func (instanceTagger) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, instanceKey{}, &instance{})
}
func (instanceTagger) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (instanceTagger) HandleConn(context.Context, stats.ConnStats)                     {}
func (instanceTagger) HandleRPC(context.Context, stats.RPCStats)                       {}
