package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

func TestFilesThatMustNotBeOpened(t *testing.T) {
	path := tempPath(t)
	s, err := openSigned(path)
	require.NoError(t, err)
	_, err = openSigned(path)
	require.ErrorContains(t, err, "in use by another process")

	require.NoError(t, s.update(func(tx kv.Tx) error { return putFormat(tx, formatVersion+1) }))
	require.NoError(t, s.Close())
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	_, err = openSigned(path)
	require.ErrorContains(t, err, fmt.Sprint("it has format ", formatVersion+1))
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(before, after))
}

// sound returns a history's path, its bytes and its records.
func sound(t *testing.T) (path string, file []byte, records []v1.RolloutRecord) {
	t.Helper()
	path = tempPath(t)
	s, err := openSigned(path)
	require.NoError(t, err)
	for n := range 40 {
		id := fmt.Sprint("id", n)
		commit(t, &s.History, started(id, "shop", "web"), became(id, v1.StateFailed))
	}
	list, err := s.List(Filter{}, 0, "")
	require.NoError(t, err)
	used, err := s.size()
	require.NoError(t, err)
	require.NoError(t, s.Close())
	file, err = os.ReadFile(path)
	require.NoError(t, err)
	return path, file[:used], list.Items
}

// refuses reports whether a file is refused, which must leave it as it was.
func refuses(t *testing.T, path string, file []byte, meanwhile func(*File)) bool {
	t.Helper()
	require.NoError(t, os.Remove(path))
	require.NoError(t, os.WriteFile(path, file, 0o600))
	s, err := openSigned(path)
	if err == nil {
		meanwhile(s)
		require.NoError(t, s.Close())
		return false
	}
	require.ErrorContains(t, err, "move it aside")
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(file, after), "the file was changed")
	return true
}

func TestATruncatedOrForeignFileIsRefused(t *testing.T) {
	path, file, _ := sound(t)
	for size := 0; size < len(file); size += 1500 {
		require.True(t, refuses(t, path, file[:size], func(*File) {}), "%d bytes", size)
	}
	require.True(t, refuses(t, path, make([]byte, len(file)), func(*File) {}))
	require.True(t, refuses(t, path, bytes.Repeat([]byte("some text\n"), 5000), func(*File) {}))
}

// Damage to a page that is not in use does no harm. The first two are bbolt's own, and have a test below.
func TestDamageIsRefusedOrChangesNoRecord(t *testing.T) {
	path, file, records := sound(t)
	dice, page, refused := rand.New(rand.NewPCG(1, 1)), os.Getpagesize(), 0
	for n := range 600 {
		damaged := bytes.Clone(file)
		at := (2 + dice.IntN(len(file)/page-2)) * page
		switch n % 3 {
		case 0:
			clear(damaged[at : at+page])
		case 1:
			damaged[at+dice.IntN(64)] ^= 1 << dice.IntN(8)
		case 2:
			damaged[at+dice.IntN(page)] ^= 1 << dice.IntN(8)
		}
		if refuses(t, path, damaged, func(s *File) {
			list, err := s.List(Filter{}, 0, "")
			require.NoError(t, err, n)
			require.Equal(t, records, list.Items, n)
		}) {
			refused++
		}
	}
	require.Greater(t, refused, 100)
}

// offsetsOfPages returns where the pages of a type begin. That differs from run to run.
func offsetsOfPages(t *testing.T, path, pageType string) (offsets []int) {
	require.NoError(t, readOnly(path, true, func(tx *bolt.Tx) error {
		for id := metaPages; id < int(tx.Size())/os.Getpagesize(); id++ {
			if must(tx.Page(id))(t).Type == pageType {
				offsets = append(offsets, id*os.Getpagesize())
			}
		}
		return nil
	}))
	require.NotEmpty(t, offsets)
	return offsets
}

func TestAPageThatOverlapsTheNextIsRefused(t *testing.T) {
	path, file, _ := sound(t)
	for _, at := range offsetsOfPages(t, path, "leaf") {
		damaged := bytes.Clone(file)
		damaged[at+12]++
		require.True(t, refuses(t, path, damaged, func(*File) {}), "the page at %d", at)
	}
}

func TestDamageThatOnlyAWriteWouldMeetIsRefused(t *testing.T) {
	path, file, _ := sound(t)
	const flags, branchKeySize, leafKeySize = 0, 4, 8
	refusesZero := func(page, element, field int) {
		damaged := bytes.Clone(file)
		native.PutUint32(damaged[page+pageHeaderSize+element*elementSize+field:], 0)
		require.True(t, bytes.Equal(file, damaged) || refuses(t, path, damaged, func(*File) {}), "field %d of element %d of the page at %d", field, element, page)
	}
	branches, leaves := offsetsOfPages(t, path, "branch"), offsetsOfPages(t, path, "leaf")
	for _, page := range branches {
		refusesZero(page, 0, branchKeySize)
	}
	for _, page := range leaves {
		refusesZero(page, 0, leafKeySize)
		for element := range int(native.Uint16(file[page+10:])) {
			refusesZero(page, element, flags)
		}
	}
}

func TestDamageToTheFreelistsHeaderIsRefused(t *testing.T) {
	path, file, _ := sound(t)
	at := offsetsOfPages(t, path, "freelist")[0]
	for bit := range 8 * pageHeaderSize {
		damaged := bytes.Clone(file)
		damaged[at+bit/8] ^= 1 << (bit % 8)
		require.True(t, refuses(t, path, damaged, func(*File) {}), "bit %d", bit)
	}
	for name, damage := range map[string]func(page []byte){
		"far too many pages":    func(page []byte) { native.PutUint32(page[12:], 1<<31) },
		"far too many elements": func(page []byte) { native.PutUint16(page[10:], countFollows); native.PutUint64(page[16:], 1<<40) },
	} {
		damaged := bytes.Clone(file)
		damage(damaged[at:])
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		require.ErrorIs(t, new(File).inspect(path, 0, checkAll), ErrDamaged, "%s, in a file too large to check in full", name)
	}
}

func TestAFileWithoutAFreelistOpens(t *testing.T) {
	path, _, records := sound(t)
	db := must(bolt.Open(path, 0o600, &bolt.Options{NoFreelistSync: true}))(t)
	require.NoError(t, db.Update(func(*bolt.Tx) error { return nil }))
	require.NoError(t, db.Close())

	s := must(openSigned(path))(t)
	defer s.Close()
	require.Equal(t, records, must(s.List(Filter{}, 0, ""))(t).Items)
}

// bbolt then goes by the commit before, and the recorder takes that for an older copy.
func TestDamageToTheLatestCommitShowsInTheHead(t *testing.T) {
	path, file, _ := sound(t)
	var positions []uint64
	for _, page := range []int{0, 1} {
		damaged := bytes.Clone(file)
		damaged[page*os.Getpagesize()+40] ^= 1
		refuses(t, path, damaged, func(s *File) {
			head, err := s.Head()
			require.NoError(t, err)
			positions = append(positions, head.Position)
		})
	}
	require.ElementsMatch(t, []uint64{81, 83}, positions)
}

func TestGapsOfOneOutageMergeAndALossIsNeverDropped(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		minute := func(n int) *metav1.Time { return &metav1.Time{Time: minute(n)} }
		state := func(gap v1.Gap) {
			_, err := s.Append(Batch{Gap: &gap, Beyond: 500})
			require.NoError(t, err)
		}
		before, err := s.Head()
		require.NoError(t, err)
		state(v1.Gap{Reason: v1.ReasonHistoryLost, To: *minute(1)})
		after, err := s.Head()
		require.NoError(t, err)
		require.NotEqual(t, before.Epoch, after.Epoch)
		_, err = s.Watch(t.Context(), Filter{}, 500)
		require.ErrorIs(t, err, ErrExpired)

		for n := range 2 * shownGaps {
			state(v1.Gap{Reason: v1.ReasonUnobserved, From: minute(10 * n), To: *minute(10*n + 2)})
			state(v1.Gap{Reason: v1.ReasonUnobserved, From: minute(10*n + 1), To: *minute(10*n + 3)})
		}
		gaps, err := s.Gaps()
		require.NoError(t, err)
		require.Len(t, gaps, shownGaps+1)
		require.Equal(t, v1.ReasonHistoryLost, gaps[0].Reason)
		require.Equal(t, v1.Gap{Reason: v1.ReasonUnobserved, From: minute(1990), To: *minute(1993)}, gaps[shownGaps])
	})
}

func TestTextThatIsNotUTF8IsNoDamage(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		problem := &v1.Problem{Type: v1.ProblemProbe, Message: "\xff\xfe"}
		s := begin(t)()
		commit(t, s, started("a", "shop", "web"), Entry{Record: "a", Event: v1.Event{Type: v1.EventProblemAppeared, Problem: problem}})
		require.NoError(t, s.Check())
	})
}
