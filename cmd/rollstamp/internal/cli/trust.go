package cli

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rollstamp/rollstamp/store"
)

// readKeys takes keys as verify prints them, and files that hold those or PEM.
func readKeys(flags []string) ([]store.Key, error) {
	var keys []store.Key
	for _, flag := range flags {
		text := strings.TrimSpace(flag)
		if !strings.HasPrefix(text, store.KeyPrefix) {
			var err error
			if text, err = readSmall(flag); err != nil {
				return nil, fmt.Errorf("--key: %w", err)
			}
		}
		found, ok := parseKeys(text)
		if !ok || len(found) == 0 {
			return nil, fmt.Errorf("--key takes an Ed25519 public key as in %sBASE64, or a file of those or of PEM, and %s is neither", store.KeyPrefix, flag)
		}
		keys = append(keys, found...)
	}
	return keys, nil
}

func parseKeys(text string) (keys []store.Key, ok bool) {
	var unindented []byte
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		unindented = append(append(unindented, line...), '\n')
		if key := store.Key(line); key.Valid() {
			keys = append(keys, key)
		} else if strings.HasPrefix(line, store.KeyPrefix) {
			return nil, false
		}
	}
	for block, rest := pem.Decode(unindented); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
		public, ok := parsed.(ed25519.PublicKey)
		if !ok {
			return nil, false
		}
		keys = append(keys, store.KeyOf(public))
	}
	return keys, true
}

// readCheckpoints takes what --save-checkpoint writes, which is also an export's last line.
func readCheckpoints(paths []string) ([]*store.Checkpoint, error) {
	var saved []*store.Checkpoint
	for _, path := range paths {
		text, err := readSmall(path)
		if err != nil {
			return nil, fmt.Errorf("--checkpoint: %w", err)
		}
		checkpoint, err := store.ParseCheckpoint([]byte(text))
		if errors.As(err, new(store.Fault)) {
			return nil, fmt.Errorf("the checkpoint in %s has been altered, since its signature does not hold; use another copy", path)
		} else if err != nil {
			return nil, fmt.Errorf("%s is no checkpoint; make one with --save-checkpoint, or take the last line of a journal export", path)
		}
		saved = append(saved, checkpoint)
	}
	return saved, nil
}

// mayHoldCheckpoint reports whether a path is a new or empty file, or holds a checkpoint.
// That keeps a typo from overwriting another file, such as the backup being verified.
func mayHoldCheckpoint(path string) bool {
	if file, err := os.Stat(path); err != nil || file.Size() == 0 {
		return path != ""
	}
	_, err := readCheckpoints([]string{path})
	return err == nil
}

// saveCheckpoint writes the file atomically, since it may replace the only earlier checkpoint.
func saveCheckpoint(path string, checkpoint *store.Checkpoint) error {
	line, err := checkpoint.MarshalText()
	if err != nil {
		return err
	}
	return replaceFile(path, func(draft *os.File) error {
		_, err := draft.Write(append(line, '\n'))
		return errors.Join(err, draft.Sync(), draft.Close())
	})
}
