package store

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
	"github.com/rollstamp/rollstamp/store/internal/postgres"
)

const shownGaps = 100

// Head returns the history's epoch and latest position.
// If PostgreSQL has lost commits, it returns the head after this process's last commit, so that the caller can record the loss.
func (s *History) Head() (head Head, err error) {
	err = s.priorityView(func(tx kv.Tx) error {
		head = headIn(tx)
		return s.requireFinished(tx)
	})
	if written := s.written.Load(); errors.Is(err, postgres.ErrRewound) && written != nil {
		return *written, nil
	}
	return head, err
}

func headIn(tx kv.Tx) Head {
	return Head{Epoch: string(tx.Bucket(bucketMeta).Get(keyEpoch)), Position: tx.Bucket(bucketJournal).Sequence()}
}

// Gaps returns the latest periods in which changes may not have been recorded, and the latest loss, oldest first.
func (s *History) Gaps() (gaps []v1.Gap, err error) {
	err = s.view(func(tx kv.Tx) error {
		lost := false
		for _, value := range tx.Bucket(bucketGaps).Scan(kv.Range{Down: true}) {
			if lost && len(gaps) >= shownGaps {
				break
			}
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

// PrunedBefore returns the time before which rollouts have been pruned, or zero if none has been.
func (s *History) PrunedBefore() (before time.Time, err error) {
	err = s.priorityView(func(tx kv.Tx) error {
		before, err = prunedBefore(tx)
		return err
	})
	return before, err
}

func prunedBefore(tx kv.Tx) (before time.Time, err error) {
	if text := tx.Bucket(bucketMeta).Get(keyPrunedBefore); text != nil {
		err = before.UnmarshalText(text)
	}
	return before, err
}

// coverageOf returns how well the history covers the filter's period, or nil if the filter has no time bounds.
func coverageOf(tx kv.Tx, filter Filter) (*v1.Coverage, error) {
	from, to := cmp.Or(filter.RunningAt, filter.Since), cmp.Or(filter.RunningAt, filter.Until)
	if from.IsZero() && to.IsZero() {
		return nil, nil
	}
	created, createdErr := createdIn(tx)
	coverage := &v1.Coverage{Began: metav1.NewTime(created), Latest: metav1.NewTime(created)}
	head, headErr := readHead(tx, wholeChain)
	if head != nil {
		coverage.Latest.Time = head.Time
	}
	before, err := prunedBefore(tx)
	if !before.IsZero() {
		coverage.PrunedBefore = &metav1.Time{Time: before}
	}
	for _, value := range tx.Bucket(bucketGaps).Scan(kv.Range{Down: true}) {
		if err != nil || len(coverage.Gaps) == shownGaps {
			break
		}
		var gap v1.Gap
		err = json.Unmarshal(value, &gap)
		if began := cmp.Or(gap.From, gap.KeptUntil, &metav1.Time{}); !gap.To.Time.Before(from) && (to.IsZero() || !began.After(to)) {
			coverage.Gaps = append(coverage.Gaps, gap)
		}
	}
	slices.Reverse(coverage.Gaps)
	return coverage, errors.Join(createdErr, headErr, err)
}

func (w *writer) stateGap(gap v1.Gap, beyond uint64) error {
	if gap.Reason == v1.ReasonHistoryLost {
		// Skipping positions makes the lost history's resource versions expire, so a client that resumes a watch from one has to list again.
		entries := w.tx.Bucket(bucketJournal)
		if err := errors.Join(entries.SetSequence(max(entries.Sequence(), beyond)+2*maxReplay), w.tx.Bucket(bucketMeta).Put(keyEpoch, []byte(rand.Text()))); err != nil {
			return err
		}
	}
	whole, err := w.open(journal.Whole)
	if err != nil {
		return err
	}
	if gap.Reason == v1.ReasonHistoryLost && whole.signed != nil {
		gap.KeptUntil = &metav1.Time{Time: whole.signed.Time}
	}
	return w.note(whole, journal.Note{Time: w.now, Gap: &gap})
}

func (w *writer) indexGap(gap v1.Gap) error {
	gaps := w.tx.Bucket(bucketGaps)
	var latest v1.Gap
	number := gaps.Sequence()
	if json.Unmarshal(gaps.Get(key(number)), &latest) != nil || !journal.ExtendGap(latest, &gap) {
		number++
	}
	value, err := json.Marshal(gap)
	if err != nil {
		return err
	}
	return errors.Join(gaps.SetSequence(number), gaps.Put(key(number), value))
}
