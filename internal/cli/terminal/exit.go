// Package terminal is what all commands share: reading cloud-configs, printing results, and exit codes.
package terminal

import "fmt"

// The exit codes besides 0.
const (
	ExitFailure   = 1
	ExitWrongCall = 2
)

// ExitError ends the program with a code, after the command has said all there is to say.
type ExitError struct{ Code int }

func (e ExitError) Error() string { return fmt.Sprintf("exit code %d", e.Code) }

// WrongCall is a mistake in the arguments that only a running command can see.
type WrongCall struct{ Err error }

func (w WrongCall) Error() string { return w.Err.Error() }
