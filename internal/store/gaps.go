package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const shownGaps = 100

// Head implements [Store].
func (s *Bolt) Head() (head Head, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		head = Head{Epoch: string(tx.Bucket(bucketMeta).Get(keyEpoch)), Position: tx.Bucket(bucketJournal).Sequence()}
		return nil
	})
	return head, err
}

// Gaps implements [Store].
func (s *Bolt) Gaps() (gaps []v1.Gap, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		cursor, lost := tx.Bucket(bucketGaps).Cursor(), false
		for k, value := cursor.Last(); k != nil && (len(gaps) < shownGaps || !lost); k, value = cursor.Prev() {
			var gap v1.Gap
			if err := json.Unmarshal(value, &gap); err != nil {
				return err
			}
			if lost = lost || gap.Reason == v1.ReasonHistoryLost; len(gaps) < shownGaps || lost {
				gaps = append(gaps, gap)
			}
		}
		return nil
	})
	slices.Reverse(gaps)
	return gaps, err
}

// putGap extends the latest gap if the two overlap, as those of one outage do.
func (w *writer) putGap(gap v1.Gap, beyond uint64) error {
	if gap.Reason == v1.ReasonHistoryLost {
		// Watches that resume from the lost history then have to list again.
		journal := w.tx.Bucket(bucketJournal)
		if err := errors.Join(journal.SetSequence(max(journal.Sequence(), beyond)+2*maxReplay), w.tx.Bucket(bucketMeta).Put(keyEpoch, []byte(rand.Text()))); err != nil {
			return err
		}
	}
	gaps := w.tx.Bucket(bucketGaps)
	var latest v1.Gap
	number := gaps.Sequence()
	if json.Unmarshal(gaps.Get(key(number)), &latest) == nil && gap.Reason == v1.ReasonUnobserved && latest.Reason == gap.Reason &&
		!gap.From.Before(latest.From) && !latest.To.Before(gap.From) && !gap.To.Before(&latest.To) {
		gap.From = latest.From
	} else {
		number++
	}
	value, err := json.Marshal(gap)
	if err != nil {
		return err
	}
	return errors.Join(gaps.SetSequence(number), gaps.Put(key(number), value))
}
