package stamp

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// NewID makes a rollout ID that nobody can guess.
func NewID(now time.Time) string {
	return strings.ToLower(ulid.MustNew(ulid.Timestamp(now), rand.Reader).String())
}

// DerivedID is the ID of an unstamped write. Whoever sees that write derives the same one.
func DerivedID(w *workload.Workload, generation int64) string {
	entropy := sha256.Sum256(fmt.Appendf(nil, "%s/%d", w.UID, generation))
	created := uint64(max(w.Created.UnixMilli(), 0))
	return strings.ToLower(ulid.MustNew(created, bytes.NewReader(entropy[:])).String())
}

// ParseID checks an ID in either case, and returns its stored form and the time in it.
func ParseID(text string) (string, time.Time, error) {
	id, err := ulid.ParseStrict(text)
	if err != nil {
		return "", time.Time{}, fmt.Errorf("%q is not a rollout ID: %w", text, err)
	}
	return strings.ToLower(id.String()), id.Timestamp(), nil
}
