package main

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"golang.org/x/term"
)

// isInteractive reports whether stdin is a terminal.
func (a *app) isInteractive() bool { return term.IsTerminal(int(a.stdin.Fd())) }

// promptForConfirmation reports whether the user answers yes. It returns false if stdin is not a terminal, or if ctx is
// cancelled first.
func (a *app) promptForConfirmation(ctx context.Context) bool {
	if !a.isInteractive() {
		return false
	}
	fmt.Fprint(a.stderr, "Continue? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func (a *app) promptForPassphrase(keyPath string) ([]byte, error) {
	fmt.Fprintf(a.stderr, "Passphrase for %s: ", keyPath)
	defer fmt.Fprintln(a.stderr)
	return term.ReadPassword(int(a.stdin.Fd()))
}
