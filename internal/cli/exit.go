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
)

const exitCodeHelp = `Exit codes:
   0  Succeeded     11  Superseded    13  Held           15  Unknown
  10  Failed        12  Deleted       14  Progressing     1  no answer, which is never a verdict`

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

// answer is a record, and how it was asked for.
type answer struct {
	record *v1.RolloutRecord
	// byID is true if the question was about one attempt. Otherwise it was about a workload, which can recover.
	byID bool
	// undrained is true if the caller waited for old pods to go, and they have not.
	undrained bool
}

// completed reports whether the answer counts as the pods having rolled out.
func (a answer) completed() bool {
	status := a.record.Status
	return status.State == v1.StateSucceeded || (status.RecoveredAt != nil && !a.byID)
}

func (a answer) code(accepted []v1.State) exitCode {
	code, known := stateCodes[a.record.Status.State]
	switch {
	case a.undrained:
		return exitProgressing
	case a.completed() || slices.Contains(accepted, a.record.Status.State):
		return exitSucceeded
	case !known:
		return exitUnknown
	}
	return code
}
