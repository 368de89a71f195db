package query

import (
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// ExitCode is the exit code that the rollstamp command uses for a result.
type ExitCode int

// Each code but ExitNoAnswer and ExitCommandFailed stands for the state of that name.
const (
	ExitSucceeded ExitCode = 0
	// ExitNoAnswer is for an error, which is never a verdict.
	ExitNoAnswer    ExitCode = 1
	ExitFailed      ExitCode = 10
	ExitSuperseded  ExitCode = 11
	ExitDeleted     ExitCode = 12
	ExitHeld        ExitCode = 13
	ExitProgressing ExitCode = 14
	ExitUnknown     ExitCode = 15
	// ExitCommandFailed is for a deploy command that itself failed.
	ExitCommandFailed ExitCode = 20
)

var (
	stateCodes = map[v1.State]ExitCode{
		v1.StateSucceeded:   ExitSucceeded,
		v1.StateFailed:      ExitFailed,
		v1.StateSuperseded:  ExitSuperseded,
		v1.StateDeleted:     ExitDeleted,
		v1.StateHeld:        ExitHeld,
		v1.StateProgressing: ExitProgressing,
		v1.StateUnknown:     ExitUnknown,
	}
	// precedence lists the codes from the lowest precedence to the highest.
	precedence = []ExitCode{ExitSucceeded, ExitSuperseded, ExitHeld, ExitProgressing, ExitUnknown, ExitDeleted, ExitFailed}
)

// Precedence ranks the codes for combining several results: the highest wins, and ExitFailed wins over all.
// It returns -1 for ExitNoAnswer and ExitCommandFailed, which no rollout has.
func (c ExitCode) Precedence() int { return slices.Index(precedence, c) }

// String names a code in one word, such as Failed or NoAnswer.
func (c ExitCode) String() string {
	for state, code := range stateCodes {
		if code == c {
			return string(state)
		}
	}
	return map[ExitCode]string{ExitNoAnswer: "NoAnswer", ExitCommandFailed: "CommandFailed"}[c]
}
