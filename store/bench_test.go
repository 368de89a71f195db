//go:build integration

package store

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
)

// busy returns commits of a size, in which 500 workloads roll out side by side.
func busy(size, commits int) [][]Entry {
	fleet := measure.Fleet{Workloads: 500, Began: time.Unix(1.7e9, 0)}
	var entries []Entry
	for wave := 0; len(entries) < size*commits; wave += fleet.Workloads {
		var rollouts [][]measure.Entry
		for n := range fleet.Workloads {
			rollouts = append(rollouts, fleet.Rollout(wave+n*7%fleet.Workloads))
		}
		for step := range rollouts[0] {
			for _, rollout := range rollouts {
				entries = append(entries, Entry(rollout[step]))
			}
		}
	}
	return slices.Collect(slices.Chunk(entries, size))[:commits]
}

// effects returns what each commit changes in the file.
func effects(b *testing.B, commits [][]Entry) (all [][]row) {
	s, err := openSigned(filepath.Join(b.TempDir(), "history.db"))
	require.NoError(b, err)
	defer s.Close()
	before := map[[2]string][]byte{}
	for _, entries := range commits {
		_, err := s.Append(Batch{Entries: entries})
		require.NoError(b, err)
		var rows []row
		now := map[[2]string][]byte{}
		require.NoError(b, s.file.View(func(tx *bolt.Tx) error {
			return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
				return bucket.ForEach(func(k, value []byte) error {
					at := [2]string{string(name), string(k)}
					if now[at] = before[at]; !bytes.Equal(before[at], value) {
						now[at] = bytes.Clone(value)
						rows = append(rows, row{[]byte(at[0]), []byte(at[1]), now[at]})
					}
					delete(before, at)
					return nil
				})
			})
		}))
		for at := range before {
			rows = append(rows, row{bucket: []byte(at[0]), key: []byte(at[1])})
		}
		all, before = append(all, rows), now
	}
	return all
}

// BenchmarkDurableEntries gives bare bbolt the very keys and values that the store ends up writing, commit by commit.
func BenchmarkDurableEntries(b *testing.B) {
	for _, size := range []int{1, 16, 256} {
		commits := busy(size, min(1000, 16000/size))
		rows, dir := effects(b, commits), b.TempDir()
		s, err := openSigned(filepath.Join(dir, "ours.db"))
		require.NoError(b, err)
		bare, err := Open(filepath.Join(dir, "bare.db"))
		require.NoError(b, err)
		var ours, baseline measure.Series
		for i, entries := range commits {
			ours.Time(func() {
				_, err := s.Append(Batch{Entries: entries})
				require.NoError(b, err)
			})
			baseline.Time(func() {
				require.NoError(b, bare.file.Update(func(tx *bolt.Tx) error { return (&writer{tx: boltTx{tx}}).putRows(rows[i]) }))
			})
		}
		// The time for the same entries, so the inverse of their rate.
		measure.Ratio(fmt.Sprintf("a commit of %d (%.0f entries a second), against bare bbolt", size, float64(size)/ours.P(50).Seconds()), ours, baseline, 50, 0)
		require.NoError(b, s.Close())
		require.NoError(b, bare.Close())
	}
}

// BenchmarkPostgresEntries has a server of its own, which waits for its disk as one does by default.
func BenchmarkPostgresEntries(b *testing.B) {
	durable, err := pgtest.Start(b.Context())
	require.NoError(b, err)
	defer durable.Stop()
	server, err := connect(durable.URL(pgtest.Admin))
	require.NoError(b, err)
	defer server.Close()
	for _, size := range []int{1, 16, 256} {
		var took [2]measure.Series
		commits := busy(size, min(1000, 16000/size))
		stores := []*History{&leading(b, server, newCluster()).History, &must(openSigned(filepath.Join(b.TempDir(), "history.db")))(b).History}
		for n, entries := range commits {
			for i, s := range stores {
				took[i].Time(func() { must(s.Append(Batch{ID: fmt.Sprint(n), Entries: entries}))(b) })
			}
		}
		var total time.Duration
		for _, commit := range took[0] {
			total += commit
		}
		rate := float64(size*len(commits)) / total.Seconds()
		measure.Row(fmt.Sprintf("durable entries a second in PostgreSQL, %d to a commit", size), fmt.Sprintf("%.0f", rate), "2000", rate >= 2000)
		measure.Ratio("  a commit's time, against the file", took[0], took[1], 50, 0)
	}
}

// BenchmarkTightFormat gives the same ordinary rollouts to two files, of which a Job has raised one to format 2.
func BenchmarkTightFormat(b *testing.B) {
	for _, size := range []int{1, 16, 256} {
		var took [2]measure.Series
		var files [2]*File
		for i, first := range []Entry{startedJob("first", "shop", "web"), started("first", "shop", "web")} {
			files[i] = must(openSigned(filepath.Join(b.TempDir(), "history.db")))(b)
			must(files[i].Append(Batch{Entries: []Entry{first}}))(b)
		}
		for n, entries := range busy(size, min(2000, 64000/size)) {
			// Each file goes first in turn, since the second finds the entries in the processor's cache.
			for _, i := range []int{n % 2, 1 - n%2} {
				took[i].Time(func() { must(files[i].Append(Batch{Entries: entries}))(b) })
			}
		}
		measure.Ratio(fmt.Sprintf("a commit of %d in format 2, against format 1", size), took[0], took[1], 50, 1.05)
		measure.Row("  the file's size", fmt.Sprintf("%.2fx", float64(files[0].UsedBytes())/float64(files[1].UsedBytes())), "", true)
		require.NoError(b, errors.Join(files[0].Close(), files[1].Close()))
	}
}
