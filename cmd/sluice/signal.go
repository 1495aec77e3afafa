package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"
)

// isInterrupted is set when the process has received a signal. It is global because signal handlers are process-wide.
var isInterrupted atomic.Bool

// handleSignals returns a context that the first SIGINT, SIGTERM or SIGHUP cancels. Further signals do not terminate
// the process, because an engine may be writing its state, and its result must be recorded in the ledger.
func (a *app) handleSignals(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Catch and discard SIGPIPE, so that a closed stdout or stderr does not terminate an apply.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		message := "stopping"
		for received := range signals {
			isInterrupted.Store(true)
			cancel()
			if received == os.Interrupt && term.IsTerminal(int(os.Stderr.Fd())) {
				fmt.Fprintln(a.stderr) // End the line on which the terminal echoed ^C.
			}
			fmt.Fprintln(a.stderr, "sluice:", message)
			message = "still stopping; a running engine must first save its state and release its lock"
		}
	}()
	return ctx
}
