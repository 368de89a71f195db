package cli

import (
	"fmt"

	"github.com/rollstamp/rollstamp/query"
)

// exit is an error that only carries a command's exit code. It is never printed.
type exit query.ExitCode

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

const exitCodeHelp = `Exit codes:
   0  Succeeded     11  Superseded    13  Held           15  Unknown
  10  Failed        12  Deleted       14  Progressing    20  the command under run failed
   1  no answer, which is never a verdict`
