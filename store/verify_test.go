package store

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

func public(n byte) journal.Key { return journal.KeyOf(keyNumber(n).Public().(ed25519.PublicKey)) }

// pages reads a journal to its end.
func pages(t require.TestingT, s *History, namespace, subresource string, each func(*v1.RolloutJournal)) {
	for name := v1.FirstPage; name != ""; {
		page, err := s.Journal(Page{Namespace: namespace, Subresource: subresource, Name: name})
		require.NoError(t, err)
		each(page)
		name = page.Next
	}
}

func export(t require.TestingT, s *History, namespace string) (lines []string) {
	pages(t, s, namespace, "", func(page *v1.RolloutJournal) {
		require.Empty(t, page.Fault)
		lines = slices.AppendSeq(lines, strings.Lines(page.Lines))
	})
	return lines
}

func verify(v journal.Verifier, lines []string) error {
	if err := v.Read(strings.NewReader(strings.Join(lines, ""))); err != nil {
		return err
	}
	return v.Finish()
}

func requireFault(t *testing.T, err error, want string) {
	t.Helper()
	require.ErrorAs(t, err, new(journal.Fault))
	require.ErrorContains(t, err, want)
}

func checkpoint(t *testing.T, lines []string) []journal.Checkpoint {
	var line journal.Line
	require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &line))
	return []journal.Checkpoint{*line.Checkpoint}
}

// twoTenants has n rollouts in each of two namespaces, which each end as given.
func twoTenants(t *testing.T, s *History, from, n int, end v1.State) {
	for i := from; i < from+n; i++ {
		for _, namespace := range []string{"shop", "bank"} {
			id := fmt.Sprint(namespace, i)
			commit(t, s, started(id, namespace, "web"), running(id, i, "app:"+id), became(id, end), running(id, i+1))
		}
	}
}

func TestEveryChangeToAnExportIsFoundAtItsLine(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		twoTenants(t, s, 0, 2, v1.StateFailed)
		for _, namespace := range []string{"", "shop"} {
			whole := export(t, s, namespace)
			require.NoError(t, verify(journal.Verifier{}, whole))
			for i, line := range whole {
				changed := func(with ...string) error {
					return verify(journal.Verifier{}, slices.Concat(whole[:i], with, whole[i+1:]))
				}
				requireFault(t, changed(line, line), fmt.Sprint("line ", i+2, " "))
				if i < len(whole)-1 {
					requireFault(t, changed(), fmt.Sprint("line ", i+1, " is missing"))
					requireFault(t, verify(journal.Verifier{}, whole[:i+1]), "its tail was cut off")
					requireFault(t, verify(journal.Verifier{}, slices.Concat(whole[:i], []string{whole[i+1], line}, whole[i+2:])), fmt.Sprint("line ", i+1, " is missing"))
				}
			}
		}
	})
}

func TestWhatCannotBeCheckedIsNoVerdict(t *testing.T) {
	for _, text := range []string{`{"v":2,"n":1,"new":true}`, "id,namespace\na,shop", `{"kind":"RolloutRecord"}`} {
		err := verify(journal.Verifier{}, []string{text})
		require.Error(t, err)
		require.NotErrorAs(t, err, new(journal.Fault), text)
	}
}

// mend does what a forger without the key can: it numbers and links the lines anew.
func mend(t *testing.T, lines []string, change func(*journal.Line) (keep bool)) (mended []string) {
	tips := map[string]*journal.Tip{}
	for _, text := range lines {
		var line journal.Line
		require.NoError(t, json.Unmarshal([]byte(text), &line))
		if !change(&line) {
			continue
		}
		for _, chain := range []string{journal.Whole, line.Chain} {
			if tips[chain] == nil {
				tips[chain] = new(journal.Begin(chain))
			}
		}
		if line.Number = uint64(len(mended) + 1); line.Entry != nil {
			tips[line.Chain].Extend(line.Position, journal.Digest(line.Entry))
			line.Link = tips[line.Chain].Link
		} else if line.Checkpoint == nil {
			tips[line.Chain].Extend(line.Position, line.Digest)
		}
		if line.Chain != journal.Whole {
			tips[journal.Whole].Extend(line.Position, tips[line.Chain].Link)
		}
		spelled, err := journal.Marshal(line)
		require.NoError(t, err)
		mended = append(mended, string(spelled)+"\n")
	}
	return mended
}

func TestAForgerWhoMendsTheLinksIsFoundByTheSignatures(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		twoTenants(t, s, 0, 80, v1.StateFailed)
		whole := export(t, s, "")
		require.Equal(t, whole, mend(t, whole, func(*journal.Line) bool { return true }))
		of := func(line *journal.Line, id string) bool { return bytes.Contains(line.Entry, []byte(`"`+id+`"`)) }
		for want, change := range map[string]func(*journal.Line) bool{
			"lines 259 to 511 are not what": func(line *journal.Line) bool {
				if of(line, "shop40") {
					line.Entry = bytes.Replace(line.Entry, []byte("Failed"), []byte("Succeeded"), 1)
				}
				return true
			},
			"are not what the checkpoint after them signs": func(line *journal.Line) bool { return line.Chain != "shop/shop" },
			"the rest were removed":                        func(line *journal.Line) bool { return !of(line, "bank79") },
			"position 3 was removed, and no pruning": func(line *journal.Line) bool {
				if line.Position == 3 {
					line.Digest, line.Entry, line.Link = journal.Digest(line.Entry), nil, journal.Hash{}
				}
				return true
			},
		} {
			requireFault(t, verify(journal.Verifier{}, mend(t, whole, change)), want)
		}
		interim := slices.IndexFunc(whole, func(line string) bool { return strings.Contains(line, `"interim"`) })
		_, closing, _ := strings.Cut(whole[interim], `"checkpoint":`)
		closing = fmt.Sprintf(`{"v":1,"n":%d,"checkpoint":%s`, interim+1, strings.TrimSuffix(closing, "}\n"))
		requireFault(t, verify(journal.Verifier{}, append(whole[:interim:interim], closing)), "its tail was cut off")
		requireFault(t, verify(journal.Verifier{}, append(whole[:interim:interim], strings.Replace(closing, `"interim":true,`, "", 1))), "is not signed")
		twice := strings.Replace(whole[4], `"entry":`, `"entry":{"record":"another"},"entry":`, 1)
		requireFault(t, verify(journal.Verifier{}, slices.Concat(whole[:4], []string{twice}, whole[5:])), "line 5 is not as it was exported")
	})
}

func TestASavedCheckpointExposesWhoeverHoldsTheKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s, rewritten := begin(t)(), begin(t)()
		twoTenants(t, rewritten, 0, 6, v1.StateSucceeded)
		twoTenants(t, s, 0, 2, v1.StateFailed)
		early := map[string][]string{"": export(t, s, ""), "shop": export(t, s, "shop")}
		twoTenants(t, s, 2, 2, v1.StateFailed)
		for namespace, earlier := range early {
			now := export(t, s, namespace)
			require.NoError(t, verify(journal.Verifier{Saved: checkpoint(t, earlier)}, now))
			require.NoError(t, verify(journal.Verifier{Saved: checkpoint(t, earlier)}, export(t, s, "")))
			require.NoError(t, verify(journal.Verifier{Pinned: []journal.Key{public(1)}}, export(t, rewritten, namespace)))
			requireFault(t, verify(journal.Verifier{Saved: checkpoint(t, now)}, earlier), "it was cut back")
			requireFault(t, verify(journal.Verifier{Saved: checkpoint(t, now)}, export(t, rewritten, namespace)), "it was rewritten")
		}
		err := verify(journal.Verifier{Saved: checkpoint(t, early[""])}, export(t, s, "shop"))
		require.ErrorContains(t, err, "is not of this namespace's journal")
		require.NotErrorAs(t, err, new(journal.Fault))
	})
}

func TestAKeyThatHasSignedIsNeverForgotten(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		signWith(s, 2)
		twoTenants(t, s, 0, 1, v1.StateFailed)
		signWith(s, 1)
		twoTenants(t, s, 1, 1, v1.StateFailed)
		for _, namespace := range []string{"", "bank"} {
			require.NoError(t, verify(journal.Verifier{Pinned: []journal.Key{public(1), public(2)}}, export(t, s, namespace)))
			requireFault(t, verify(journal.Verifier{Pinned: []journal.Key{public(1)}}, export(t, s, namespace)), string(public(2)))
		}
		require.NotContains(t, strings.Join(export(t, s, "bank"), ""), "shop")
	})
}

func TestAHeadThatWasTamperedWithIsNotSignedAgain(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		commit(t, s, started("a", "shop", "web"))
		var head []byte
		require.NoError(t, s.view(func(tx kv.Tx) error {
			head = bytes.Replace(tx.Bucket(bucketChains).Get(key(1)), []byte(`"position":4`), []byte(`"position":3`), 1)
			return nil
		}))
		defer tamper(t, s, row{bucketChains, key(1), head})()
		_, err := s.Append(Batch{Entries: []Entry{became("a", v1.StateFailed)}})
		require.ErrorContains(t, err, "is not as it was signed")
	})
}

// Each key of each bucket is removed, given its neighbour's value, and copied to another key.
func TestEveryChangeToARowIsFound(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		twoTenants(t, s, 0, 2, v1.StateFailed)
		commit(t, s, running("shop1", 9, "app:1"), Entry{Record: "shop1", Event: v1.Event{Type: v1.EventJoined, ID: "alias"}})
		_, err := s.Append(Batch{Gap: &v1.Gap{Reason: v1.ReasonHistoryLost}})
		require.NoError(t, err)
		var changes []row
		require.NoError(t, s.view(func(tx kv.Tx) error {
			for _, name := range buckets[1:] {
				previous := []byte("{}")
				for k, value := range tx.Bucket(name).Scan(kv.Range{}) {
					k, value = bytes.Clone(k), bytes.Clone(value)
					other := bytes.Clone(k)
					other[0]++
					changes = append(changes, row{name, k, nil}, row{name, other, value})
					if !bytes.Equal(previous, value) {
						changes = append(changes, row{name, k, previous})
					}
					previous = value
				}
			}
			return nil
		}))
		verified := func() error {
			file, isFile := s.db.(boltDB)
			if !isFile {
				return asFault(s.Check())
			}
			backup := tempPath(t)
			require.NoError(t, file.DB.View(func(tx *bolt.Tx) error { return tx.CopyFile(backup, 0o600) }))
			return NewVerifier(nil, nil).ReadFile(t.Context(), backup, func(int32) {})
		}
		require.NoError(t, verified())
		require.Greater(t, len(changes), 100)
		for _, change := range changes {
			undo := tamper(t, s, change)
			require.ErrorAs(t, verified(), new(journal.Fault), "%s %q %q", change.bucket, change.key, change.value)
			undo()
		}
	})
}

func TestALiveCheckFindsARecordThatWasEditedAndAGapThatWasHidden(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		check := func(namespace string) (fault string) {
			pages(t, s, namespace, v1.SubresourceCheck, func(page *v1.RolloutJournal) { fault += page.Fault })
			return fault
		}
		twoTenants(t, s, 0, 300, v1.StateFailed)
		_, err := s.Append(Batch{Gap: &v1.Gap{Reason: v1.ReasonHistoryLost}})
		require.NoError(t, err)
		require.Empty(t, check(""))
		defer tamper(t, s, row{bucket: bucketGaps, key: key(1)})()
		require.Contains(t, check(""), "the index of gaps leaves out")
		edit := func(state v1.State) {
			require.NoError(t, s.commit(func(w *writer) error {
				r, err := findRecord(w.tx, "shop290")
				r.Status.State, w.changes[r.ID] = state, &change{record: r}
				return err
			}))
		}
		edit(v1.StateSucceeded)
		defer edit(v1.StateFailed)
		for namespace, want := range map[string]string{"": "shop290 is not what its entries add up to", "shop": "shop290", "bank": "^$"} {
			require.Regexp(t, want, check(namespace))
		}
	})
}
