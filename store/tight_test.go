package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

func startedJob(id, namespace, name string) Entry {
	entry := started(id, namespace, name)
	entry.Spec.Workload.Kind, entry.Spec.Workload.Group = "Job", "batch"
	return entry
}

func formatOf(t *testing.T, s *History) (format int) {
	require.NoError(t, s.view(func(tx kv.Tx) error {
		format = formatIn(tx)
		return nil
	}))
	return format
}

func storedRecord(t *testing.T, s *History, id string) (stored row) {
	require.NoError(t, s.view(func(tx kv.Tx) error {
		start := bytes.Clone(tx.Bucket(bucketIDs).Get([]byte(id)))
		stored = row{bucketRecords, start, bytes.Clone(tx.Bucket(bucketRecords).Get(start))}
		return nil
	}))
	return stored
}

func TestOnlyAJobRaisesTheFormatAndOnlyThatOfAFile(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		open := begin(t)
		s := open()
		commit(t, s, started("web", "shop", "web"))
		refused, err := s.Append(Batch{Entries: []Entry{startedJob("web", "shop", "migrate")}})
		require.NoError(t, err)
		require.Len(t, refused, 1)
		require.Equal(t, firstFormat, formatOf(t, s))
		require.Equal(t, firstFormat, formatOf(t, &copied(t, s, tempPath(t), func() {}).History))

		commit(t, s, startedJob("job", "shop", "migrate"), became("web", v1.StateSucceeded))
		s = open()
		_, file := s.db.(boltDB)
		require.Equal(t, map[bool]int{true: tightFormat, false: firstFormat}[file], formatOf(t, s))
		require.Equal(t, file, isListed(storedRecord(t, s, "job").value[8:]))
		require.Equal(t, tightFormat, formatOf(t, &copied(t, s, tempPath(t), func() {}).History))
	})
}

func TestAJobsRecordIsStoredWholeOnceItIsLongOrHasRepeats(t *testing.T) {
	for name, test := range map[string]struct {
		routine bool
		listed  int
	}{"long": {false, maxListed}, "repeats": {true, 2}} {
		t.Run(name, func(t *testing.T) {
			s := inFile(t)()
			commit(t, s, startedJob("job", "shop", "migrate"))
			for events := 2; events <= maxListed+2; events++ {
				commit(t, s, Entry{Record: "job", Routine: test.routine, Event: v1.Event{Type: v1.EventProgress, Pods: &v1.PodCounts{Ready: int32(events)}}})
				require.Equal(t, events <= test.listed, isListed(storedRecord(t, s, "job").value[8:]), events)
				require.EqualValues(t, events, must(s.Get("job"))(t).Status.Pods.Ready)
			}
		})
	}
}

func TestAnEditedListedRecordIsFound(t *testing.T) {
	s := inFile(t)()
	commit(t, s, startedJob("a", "shop", "one"), startedJob("b", "shop", "two"), became("a", v1.StateFailed), became("b", v1.StateSucceeded))
	stored := storedRecord(t, s, "a")
	for name, distances := range map[string][]byte{
		"an entry left out": {}, "another's entry": {3}, "an entry twice": {2, 0}, "no such entry": {2, 100}, "cut short": {0x80},
		"backwards": binary.AppendUvarint([]byte{2}, 1<<64-1),
	} {
		undo := tamper(t, s, row{stored.bucket, stored.key, append(bytes.Clone(stored.value[:9]), distances...)})
		require.ErrorIs(t, s.Check(), ErrDamaged, name)
		undo()
	}
}

func FuzzPackTight(f *testing.F) {
	fleet := measure.Fleet{Workloads: 1, Began: time.Unix(1.7e9, 0)}
	for _, entry := range fleet.Rollout(1) {
		f.Add(must(journal.Marshal(Entry(entry)))(f))
	}
	for digits := range 70 {
		f.Add(fmt.Appendf(nil, `{"specDigest":"%s","a":"%[1]s"}`, strings.Repeat("f", digits)))
	}
	f.Add([]byte(`{"a":"` + aULID + `"}`))
	f.Add([]byte{markTight, 200, 1})
	f.Fuzz(func(t *testing.T, text []byte) {
		// As a stored value, the text stands for damage, which may fail but must not panic.
		_, _ = unpack(text)
		if len(text) >= len("{}") {
			require.Equal(t, text, must(unpack(packTight(nil, text)))(t))
		}
	})
}

func TestEachShapeIsStoredAsBits(t *testing.T) {
	for text, size := range map[string]int{
		`"01kjmq4x0z9vtbwy3e5r7ahcdf"`: 17, `"2027-01-02T06:40:13.987654Z"`: 9, `"JTI=e078cb80-a315-c154-5d53-96567810bf94"`: 16,
		`"sha256:` + strings.Repeat("9f", 32) + `"`: 32, `"app:` + strings.Repeat("0a", 20) + `"`: 20, `"specDigest":"b-I0Z0BHG4ncCavJQc_jrQ"`: 17,
		`"2027-01-02T06:40:13Z"`: 0, `"E078CB80-A315-C154-5D53-96567810BF94"`: 0,
	} {
		outline, digits, ok := splitDigits(nil, nil, []byte(text))
		require.True(t, ok)
		require.Len(t, digits, size, text)
		require.Equal(t, text, string(must(joinDigits(outline, digits))(t)))
		_, err := joinDigits(outline, append(digits, 0))
		require.ErrorIs(t, err, errDigits)
		if size > 0 {
			_, err := joinDigits(outline, digits[1:])
			require.ErrorIs(t, err, errDigits)
		}
	}
}
