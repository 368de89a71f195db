package controlplane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
)

var faultInLog = regexp.MustCompile(`DATA RACE|panic|refused an entry|Skipping an object|Cannot decide a review|` + pgtest.Password)

// CheckLogs looks for faults of the servers that no single test would notice.
func (in *Installation) CheckLogs() error {
	for _, server := range slices.Concat(in.Replicas, in.Recorders) {
		log, err := os.ReadFile(server.Log)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(log) {
			// A server that is running or was killed may be midway through its last line.
			if faultInLog.Match(line) || (!json.Valid(line) && bytes.HasSuffix(line, []byte("\n"))) {
				return fmt.Errorf("%s shows a fault, or is not JSON: %s", server.Log, line)
			}
		}
	}
	return nil
}
