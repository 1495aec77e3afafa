package provider

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice-ci/sluice/internal/engine/process"
)

// The engines use the same timeouts for a provider process.
const (
	startTimeout = time.Minute
	stopTimeout  = 2 * time.Second
)

// plugin is one process of a provider.
type plugin struct {
	pkg *Package
	cmd *exec.Cmd

	// ready is closed once conn or startErr is set.
	ready    chan struct{}
	conn     *grpc.ClientConn
	startErr error

	// exited is closed once the process has exited and crashReport is final.
	exited      chan struct{}
	crashReport string

	stderr          crashLog
	activeCallCount atomic.Int32
	wasKilled       atomic.Bool
	schemaCallOnce  sync.Once
}

// startPlugin starts a process of pkg and returns at once. [plugin.waitUntilReady] returns the result of the start.
func startPlugin(guard *process.Guard, pkg *Package, command Command) *plugin {
	cmd := exec.Command(pkg.executable)
	started := &plugin{pkg: pkg, cmd: cmd, ready: make(chan struct{}), exited: make(chan struct{})}
	cmd.Dir = command.Dir
	cmd.Env = slices.Concat(command.Env, newPluginEnvironment(pkg.Address, guard.Dir))
	cmd.Stderr = &started.stderr
	cmd.WaitDelay = stopTimeout
	stdout, err := started.startProcess(guard)
	if err != nil {
		started.startErr = err
		close(started.ready)
		close(started.exited)
		return started
	}
	go func() {
		started.waitForExit()
		// Set a deadline for the reader below, because a child of the provider may keep the pipe open.
		_ = stdout.SetReadDeadline(time.Now().Add(stopTimeout))
	}()
	go func() {
		defer stdout.Close()
		killTimer := time.AfterFunc(startTimeout, started.killProcess)
		started.startErr = started.readHandshakeAndConnect(stdout)
		killTimer.Stop()
		close(started.ready)
		_, _ = io.Copy(io.Discard, stdout)
	}()
	return started
}

// newPluginEnvironment returns the variables with which an engine starts the provider with that address.
func newPluginEnvironment(address, socketDir string) []string {
	logVariable := "TF_LOG_PROVIDER_" + strings.ToUpper(strings.ReplaceAll(getTypeName(address), "-", "_"))
	return []string{
		"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		"PLUGIN_PROTOCOL_VERSIONS=5,6", "PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000",
		"PLUGIN_UNIX_SOCKET_DIR=" + socketDir,
		// By default a provider logs a trace of every call, which would only be discarded.
		"TF_LOG_SDK=off", logVariable + "=off",
	}
}

// startProcess starts the provider's process under guard, and returns the read end of its standard output. It does not
// use [exec.Cmd.StdoutPipe], because Wait closes that pipe as soon as the process exits, and would lose a startup
// message that is still unread.
func (p *plugin) startProcess(guard *process.Guard) (*os.File, error) {
	if err := p.pkg.checkExecutableUnchanged(); err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	p.cmd.Stdout = writer
	if err := guard.Start(p.cmd); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return reader, nil
}

func (p *plugin) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// waitForExit waits for the process, and sets crashReport if it failed without being killed by Sluice.
func (p *plugin) waitForExit() {
	defer close(p.exited)
	_ = p.cmd.Wait() // ProcessState has the same information.
	if state := p.cmd.ProcessState; !state.Success() && !p.wasKilled.Load() {
		const format = "\nStack trace from the %[1]s plugin (%[2]s):\n\n%[3]s\nError: The %[1]s plugin crashed!\n"
		p.crashReport = fmt.Sprintf(format, filepath.Base(p.pkg.executable), state, p.stderr.text)
	}
}

// readHandshakeAndConnect reads the provider's first line of output, such as 1|5|unix|SOCKET|grpc|, and sets p.conn.
func (p *plugin) readHandshakeAndConnect(stdout io.Reader) error {
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	parts := strings.Split(strings.TrimSpace(line), "|")
	if len(parts) < 5 || parts[0] != "1" || parts[1] != "5" && parts[1] != "6" || parts[4] != "grpc" {
		p.killProcess()
		return fmt.Errorf("%s did not start as a provider of plugin protocol 5 or 6; it printed:\n%s%s",
			p.pkg.Address, line, p.stderr.text)
	}
	protocolVersion, network, address := parts[1], parts[2], parts[3]
	p.pkg.protocolVersion.Store(int32(protocolVersion[0] - '0'))
	socket, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	if network == "unix" {
		// Remove the socket file now that it is connected, because older providers create it in the shared temporary
		// directory.
		_ = os.Remove(address)
	}
	if p.conn, err = newSocketClient(socket); err != nil {
		return err
	}
	go p.discardStdioStream()
	return nil
}

// newSocketClient returns a gRPC client that uses socket, and never reconnects.
func newSocketClient(socket net.Conn) (*grpc.ClientConn, error) {
	var isSocketUsed atomic.Bool
	dialOnce := func(context.Context, string) (net.Conn, error) {
		if isSocketUsed.Swap(true) {
			return nil, net.ErrClosed
		}
		return socket, nil
	}
	return grpc.NewClient("passthrough:///provider",
		grpc.WithContextDialer(dialOnce), grpc.WithIdleTimeout(0),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithInitialWindowSize(flowControlWindow), grpc.WithInitialConnWindowSize(flowControlWindow),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
}

// discardStdioStream reads and discards the gRPC stream that carries the provider's stdout and stderr. The stream must
// be read, as the engine would read it, because the provider blocks once its output pipe is full.
func (p *plugin) discardStdioStream() {
	const method = "/plugin.GRPCStdio/StreamStdio"
	stream, err := p.conn.NewStream(context.Background(), &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		err = stream.SendMsg(new([]byte))
	}
	for err == nil {
		err = stream.RecvMsg(new([]byte))
	}
}

// waitUntilReady waits until the provider has completed its handshake or has failed to start. It returns the error of
// the start, or ctx.Err() if ctx ends first.
func (p *plugin) waitUntilReady(ctx context.Context) error {
	select {
	case <-p.ready:
		return p.startErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ensureSchemaCall requests the schema from this provider process, at most once, and discards the response. An older
// provider initialises itself during that RPC. The engine's own schema request may never reach this process, because
// the relay serves it from the cache.
func (p *plugin) ensureSchemaCall() {
	p.schemaCallOnce.Do(func() {
		method := "/tfplugin5.Provider/GetSchema"
		if p.pkg.protocolVersion.Load() == 6 {
			method = "/tfplugin6.Provider/GetProviderSchema"
		}
		ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
		defer cancel()
		_ = p.conn.Invoke(ctx, method, new([]byte), new([]byte)) // After a failure, the engine's next call fails too.
	})
}

// stopProcess requests a graceful shutdown, as the engine does, and kills the process after stopTimeout.
func (p *plugin) stopProcess() {
	select {
	case <-p.ready:
	default:
		p.killProcess()
		<-p.ready
	}
	if p.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		// Ignore the error, which is normal here: the provider closes the connection before it responds.
		_ = p.conn.Invoke(ctx, "/plugin.GRPCController/Shutdown", new([]byte), new([]byte))
		_ = p.conn.Close()
		select {
		case <-p.exited:
		case <-ctx.Done():
		}
	}
	p.killProcess()
}

// killProcess kills the process and waits until it has exited.
func (p *plugin) killProcess() {
	if p.cmd.Process != nil {
		p.wasKilled.Store(true)
		_ = p.cmd.Process.Kill() // The process may have exited already.
	}
	<-p.exited
}
