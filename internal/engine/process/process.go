// Package process runs child processes so that they shut down gracefully, even when Sluice is killed.
//
// An engine gets exactly one interrupt and is never killed. A [Guard] outlives Sluice to send that interrupt, wait
// for the engine, and then remove the run's secret files and remaining processes.
package process

import (
	"context"
	"os"
	"os/exec"
	"time"
)

const childPollInterval = 50 * time.Millisecond

// processState is what a [Guard] must do about a process if Sluice dies.
type processState int

const (
	// stateRunning is a process to interrupt and then wait for.
	stateRunning processState = iota
	// stateWaitOnly is a process to wait for: it has been interrupted already, or must not be.
	stateWaitOnly
	stateExited
)

// Run runs cmd and waits for it to exit. The process has its own process group, so that a terminal's Ctrl-C does not
// reach it. When ctx ends, or Sluice dies, the process gets exactly one interrupt and no deadline: a second interrupt
// or a kill would lose unsaved state and leave the state lock held.
//
// Set isWrapper if cmd runs the engine as its child, as Terragrunt does. The interrupt then goes to each child instead,
// and if Sluice dies the wrapper runs to completion. An interrupted Terragrunt would wait 15 seconds before it forwards
// the signal, and kill the engine after 30.
func (g *Guard) Run(ctx context.Context, cmd *exec.Cmd, isWrapper bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	setNewProcessGroup(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	g.setProcessState(pid, stateRunning)
	if isWrapper {
		g.setProcessState(pid, stateWaitOnly)
	}
	defer g.setProcessState(pid, stateExited)
	exited := make(chan struct{})
	defer close(exited)
	unregisterInterrupt := context.AfterFunc(ctx, func() {
		g.setProcessState(pid, stateWaitOnly)
		if isWrapper {
			interruptWrapper(cmd.Process, exited)
		} else {
			_ = sendInterrupt(cmd.Process) // This fails only when the process has exited.
		}
	})
	defer unregisterInterrupt()
	return cmd.Wait()
}

// interruptWrapper interrupts each child of wrapper once, until exited is closed. If wrapper has no child at first, it
// interrupts wrapper itself. It keeps polling for new children, because a child that exits 0 despite the interrupt lets
// the wrapper start the next one, which may be the apply.
func interruptWrapper(wrapper *os.Process, exited <-chan struct{}) {
	interruptedChildren := map[int]bool{}
	interruptChildren(wrapper.Pid, interruptedChildren)
	if len(interruptedChildren) == 0 {
		_ = sendInterrupt(wrapper) // This fails only when the process has exited.
	}
	ticker := time.NewTicker(childPollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-exited:
			return
		case <-ticker.C:
			interruptChildren(wrapper.Pid, interruptedChildren)
		}
	}
}
