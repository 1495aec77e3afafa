// Package usage marks the errors that mean a command was invoked incorrectly. The command exits 2 for them.
package usage

import (
	"errors"
	"fmt"
)

// Error is an invalid request: a wrong option, or a checkout that the command cannot run in. Nothing was changed.
type Error struct{ Err error }

func (e Error) Error() string { return e.Err.Error() }
func (e Error) Unwrap() error { return e.Err }

// Errorf returns an [Error] with a message formatted as by [fmt.Errorf].
func Errorf(format string, args ...any) error { return Error{Err: fmt.Errorf(format, args...)} }

// IsError reports whether err is or wraps an [Error].
func IsError(err error) bool {
	_, found := errors.AsType[Error](err)
	return found
}
