package cli

import (
	"fmt"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// exitCode is an error only so that a command can return it. It has nothing to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

const (
	exitSucceeded   exitCode = 0
	exitNoAnswer    exitCode = 1
	exitFailed      exitCode = 10
	exitSuperseded  exitCode = 11
	exitDeleted     exitCode = 12
	exitHeld        exitCode = 13
	exitProgressing exitCode = 14
	exitUnknown     exitCode = 15

	exitCommandFailed exitCode = 20
)

const exitCodeHelp = `Exit codes:
   0  Succeeded     11  Superseded    13  Held           15  Unknown
  10  Failed        12  Deleted       14  Progressing    20  the command under run failed
   1  no answer, which is never a verdict`

var (
	stateCodes = map[v1.State]exitCode{
		v1.StateSucceeded:   exitSucceeded,
		v1.StateFailed:      exitFailed,
		v1.StateSuperseded:  exitSuperseded,
		v1.StateDeleted:     exitDeleted,
		v1.StateHeld:        exitHeld,
		v1.StateProgressing: exitProgressing,
	}
	// precedence lists the codes from the one that yields to all others.
	precedence = []exitCode{exitSucceeded, exitSuperseded, exitHeld, exitProgressing, exitUnknown, exitDeleted, exitFailed}
)

func (c exitCode) rank() int { return slices.Index(precedence, c) }

// word names a code, for a CI system.
func (c exitCode) word() string {
	for state, code := range stateCodes {
		if code == c {
			return string(state)
		}
	}
	return map[exitCode]string{exitUnknown: string(v1.StateUnknown), exitNoAnswer: "NoAnswer", exitCommandFailed: "CommandFailed"}[c]
}
