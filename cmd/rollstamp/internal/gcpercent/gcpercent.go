// Package gcpercent makes the garbage collector wait for longer, from before the program's larger packages are initialized.
// Their initialization alone would start a collection, which takes a quarter of the time that the CLI needs to start.
package gcpercent

import (
	"os"
	"runtime/debug"
)

const percent = 400

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
