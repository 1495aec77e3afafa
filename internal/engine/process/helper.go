package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
)

// Connection is one end of the pipes between a [Helper] and its parent. They are not the standard streams, to which
// any package's init function may write.
type Connection struct {
	io.ReadCloser
	io.Writer
}

// Helper is a child process of the same executable, in a Guard's process group.
type Helper struct {
	Connection
	input io.Closer
	cmd   *exec.Cmd
}

// CanStartHelper reports whether [Guard.StartHelper] can work. It cannot if this code was built as a library or a
// plugin, because the running executable is then another program.
func CanStartHelper() bool {
	build, hasBuildInfo := debug.ReadBuildInfo()
	return !hasBuildInfo || !slices.ContainsFunc(build.Settings, func(setting debug.BuildSetting) bool {
		return setting.Key == "-buildmode" && setting.Value != "exe" && setting.Value != "pie"
	})
}

// findExecutable returns a path that starts the running program again.
func findExecutable() (string, error) {
	// Prefer /proc/self/exe, because it refers to the running program even after an upgrade replaces the file.
	const link = "/proc/self/exe"
	if _, err := os.Stat(link); err == nil && runtime.GOOS == "linux" {
		return link, nil
	}
	return os.Executable()
}

// StartHelper starts another process of the running executable, and returns it with a connection to it. The process has
// name as its argv[0], which [ConnectToParent] recognises.
func (g *Guard) StartHelper(name string) (*Helper, error) {
	executable, err := findExecutable()
	if err != nil {
		return nil, err
	}
	helperInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer helperInput.Close()
	output, helperOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer helperOutput.Close()
	cmd := &exec.Cmd{Path: executable, Args: []string{name}, ExtraFiles: []*os.File{helperInput, helperOutput}}
	if err := g.Start(cmd); err != nil {
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	return &Helper{Connection: Connection{output, input}, input: input, cmd: cmd}, nil
}

// Stop closes the connection and waits for the process. The caller must already have sent the process a request to
// exit.
func (h *Helper) Stop() error { return errors.Join(h.input.Close(), h.Close(), h.cmd.Wait()) }

// ConnectToParent returns the connection to the parent process, and true, if this process was started as the [Helper]
// called name. Otherwise it returns nil and false.
//
// In a helper, it also catches SIGINT, SIGTERM and SIGHUP, so that the helper keeps running when a job is cancelled.
// The Guard kills the helper once the engine has exited.
func ConnectToParent(name string) (*Connection, bool) {
	if !slices.Equal(os.Args, []string{name}) {
		return nil, false
	}
	// Catch the signals instead of ignoring them, because child processes would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	return &Connection{openInheritedFile(3), openInheritedFile(4)}, true
}
