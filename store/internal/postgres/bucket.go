package postgres

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const (
	// A scan asks for more rows each time, since most stop early and some go through everything.
	firstChunk, lastChunk = 16, 4096
	// counters is the bucket that holds the sequences of all other buckets.
	counters = "counters"
)

// beyondAll is above any key of a history.
var beyondAll = bytes.Repeat([]byte{0xff}, 64)

type bucket struct {
	*tx
	name string
}

type pair struct{ key, value []byte }

func scanPair(row pgx.CollectableRow) (p pair, err error) {
	err = row.Scan(&p.key, &p.value)
	return p, err
}

func (b bucket) lookUp(key []byte) (value []byte, known bool) {
	if value, known = b.written[b.name][string(key)]; !known {
		value, known = b.known.values[address{b.name, string(key)}]
	}
	return value, known
}

func (b bucket) Get(key []byte) []byte {
	value, known := b.lookUp(key)
	if !known {
		b.fetch([][]byte{key})
		value, _ = b.lookUp(key)
	}
	return value
}

func (b bucket) Prefetch(keys iter.Seq[[]byte]) {
	var missing [][]byte
	for key := range keys {
		if _, known := b.lookUp(key); !known {
			missing = append(missing, key)
		}
	}
	if len(missing) > 0 {
		b.fetch(missing)
	}
}

func (b bucket) fetch(keys [][]byte) {
	b.known.makeRoom()
	for _, key := range keys {
		b.known.put(address{b.name, string(key)}, nil)
	}
	b.keep(query(b.tx, scanPair, `SELECT key, value FROM {schema}.history WHERE bucket = $1 AND key = ANY ($2)`, b.name, keys))
}

func (b bucket) keep(pairs []pair) {
	for _, p := range pairs {
		b.known.put(address{b.name, string(p.key)}, p.value)
	}
}

func (b bucket) Put(key, value []byte) error {
	if b.written[b.name] == nil {
		b.written[b.name] = map[string][]byte{}
	}
	b.written[b.name][string(key)] = value
	return nil
}

func (b bucket) Delete(key []byte) error { return b.Put(key, nil) }

// Count leaves out what this transaction has written.
func (b bucket) Count() (n int) {
	for _, count := range query(b.tx, pgx.RowTo[int], `SELECT count(*) FROM {schema}.history WHERE bucket = $1`, b.name) {
		n += count
	}
	return n
}

func (b bucket) counter() bucket { return bucket{tx: b.tx, name: counters} }

func (b bucket) Sequence() uint64 {
	if value := b.counter().Get([]byte(b.name)); value != nil {
		return binary.BigEndian.Uint64(value)
	}
	return 0
}

func (b bucket) SetSequence(n uint64) error {
	return b.counter().Put([]byte(b.name), binary.BigEndian.AppendUint64(nil, n))
}

func (b bucket) NextSequence() (uint64, error) {
	next := b.Sequence() + 1
	return next, b.SetSequence(next)
}

// span is the range of keys from low, inclusive, to high, exclusive.
type span struct{ low, high []byte }

func after(key []byte) []byte { return slices.Concat(key, []byte{0}) }

func spanOf(r kv.Range) span {
	s := span{low: append([]byte{}, r.Prefix...), high: slices.Concat(r.Prefix, beyondAll)}
	if r.To != nil {
		s.low = r.To
	}
	if r.From != nil && r.Down {
		s.high = after(r.From)
	} else if r.From != nil {
		s.low = append([]byte{}, r.From...)
	}
	return s
}

func (b bucket) Scan(r kv.Range) iter.Seq2[[]byte, []byte] {
	order := "ASC"
	if r.Down {
		order = "DESC"
	}
	statement := `
		SELECT key, value FROM {schema}.history WHERE bucket = $1 AND key >= $2 AND key < $3
		AND ($4::bytea IS NULL OR value >= $4) AND ($5::bytea IS NULL OR value < $5) ORDER BY key ` + order + ` LIMIT $6`
	return func(yield func(key, value []byte) bool) {
		for rest, size, more := spanOf(r), firstChunk, true; more; size = min(4*size, lastChunk) {
			pairs, covered := query(b.tx, scanPair, statement, b.name, rest.low, rest.high, r.ValueFrom, r.ValueBelow, size), rest
			if more = len(pairs) == size; more && r.Down {
				covered.low, rest.high = pairs[size-1].key, pairs[size-1].key
			} else if more {
				covered.high, rest.low = after(pairs[size-1].key), after(pairs[size-1].key)
			}
			b.known.makeRoom()
			b.keep(pairs)
			for _, p := range b.withWritten(pairs, covered, r) {
				if !yield(p.key, p.value) {
					return
				}
			}
		}
	}
}

// withWritten gives a chunk as it is after this transaction's own changes.
func (b bucket) withWritten(pairs []pair, covered span, r kv.Range) []pair {
	written := b.written[b.name]
	if len(written) == 0 {
		return pairs
	}
	pairs = slices.DeleteFunc(pairs, func(p pair) bool {
		_, changed := written[string(p.key)]
		return changed
	})
	for key, value := range written {
		if value != nil && key >= string(covered.low) && key < string(covered.high) && r.Takes(value) {
			pairs = append(pairs, pair{[]byte(key), value})
		}
	}
	if slices.SortFunc(pairs, func(a, b pair) int { return bytes.Compare(a.key, b.key) }); r.Down {
		slices.Reverse(pairs)
	}
	return pairs
}
