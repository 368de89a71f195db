package cli

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rollstamp/rollstamp/internal/store/journal"
)

// readKeys takes keys as verify prints them, and files that hold those or PEM.
func readKeys(flags []string) ([]journal.Key, error) {
	var keys []journal.Key
	for _, flag := range flags {
		text := strings.TrimSpace(flag)
		if !strings.HasPrefix(text, journal.KeyPrefix) {
			var err error
			if text, err = readSmall(flag); err != nil {
				return nil, fmt.Errorf("--key: %w", err)
			}
		}
		found, ok := parseKeys(text)
		if !ok || len(found) == 0 {
			return nil, fmt.Errorf("--key takes an Ed25519 public key as in %sBASE64, or a file of those or of PEM, and %s is neither", journal.KeyPrefix, flag)
		}
		keys = append(keys, found...)
	}
	return keys, nil
}

func parseKeys(text string) (keys []journal.Key, ok bool) {
	var unindented []byte
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		unindented = append(append(unindented, line...), '\n')
		if key := journal.Key(line); key.Public() != nil {
			keys = append(keys, key)
		} else if strings.HasPrefix(line, journal.KeyPrefix) {
			return nil, false
		}
	}
	for block, rest := pem.Decode(unindented); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		public, ok := parsed.(ed25519.PublicKey)
		if !ok {
			return nil, false
		}
		keys = append(keys, journal.KeyOf(public))
	}
	return keys, true
}

// readCheckpoints takes what --save-checkpoint writes, which is also an export's last line.
func readCheckpoints(paths []string) ([]journal.Checkpoint, error) {
	var saved []journal.Checkpoint
	for _, path := range paths {
		text, err := readSmall(path)
		if err != nil {
			return nil, fmt.Errorf("--checkpoint: %w", err)
		}
		var line journal.Line
		if json.Unmarshal([]byte(text), &line) != nil || line.Checkpoint == nil {
			return nil, fmt.Errorf("%s is no checkpoint; make one with --save-checkpoint, or take the last line of a journal export", path)
		}
		if !line.Checkpoint.Signed() {
			return nil, fmt.Errorf("the checkpoint in %s has been altered, since its signature does not hold; use another copy", path)
		}
		saved = append(saved, *line.Checkpoint)
	}
	return saved, nil
}

// mayHoldCheckpoint keeps a slip from overwriting the very backup that is verified.
func mayHoldCheckpoint(path string) bool {
	if file, err := os.Stat(path); err != nil || file.Size() == 0 {
		return path != ""
	}
	_, err := readCheckpoints([]string{path})
	return err == nil
}

// saveCheckpoint may replace the only earlier one, and so never leaves half a file.
func saveCheckpoint(path string, v *journal.Verifier) error {
	line, err := journal.Marshal(journal.Line{Version: journal.Version, Number: v.Entries + 1, Checkpoint: v.End})
	if err != nil {
		return err
	}
	return replaceFile(path, func(draft *os.File) error {
		_, err := draft.Write(append(line, '\n'))
		return errors.Join(err, draft.Sync(), draft.Close())
	})
}
