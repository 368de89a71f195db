package kv

import (
	"bytes"
	"iter"
	"sync"

	"github.com/google/btree"
)

// Memory is a [DB] that lasts as long as its process. Its zero value is empty.
type Memory struct {
	mu      sync.Mutex
	buckets memoryTx
}

// View implements [DB]. It reads a snapshot, so it holds up no commit.
func (m *Memory) View(read func(Tx) error) error {
	m.mu.Lock()
	snapshot := m.buckets.clone()
	m.mu.Unlock()
	return read(snapshot)
}

// PriorityView implements [DB].
func (m *Memory) PriorityView(read func(Tx) error) error { return m.View(read) }

// Update implements [DB].
func (m *Memory) Update(write func(Tx) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	draft := m.buckets.clone()
	if err := write(draft); err != nil {
		return err
	}
	m.buckets = draft
	return nil
}

type memoryTx map[string]*memoryBucket

// clone is cheap, since a tree's nodes are copied only when they are written.
func (tx memoryTx) clone() memoryTx {
	clone := memoryTx{}
	for name, b := range tx {
		clone[name] = &memoryBucket{b.tree.Clone(), b.sequence}
	}
	return clone
}

func (memoryTx) UsedBytes() int64 { return 0 }

func (tx memoryTx) Bucket(name []byte) Bucket {
	const degree = 16
	if tx[string(name)] == nil {
		tx[string(name)] = &memoryBucket{tree: btree.NewG(degree, func(a, b pair) bool { return bytes.Compare(a.key, b.key) < 0 })}
	}
	return tx[string(name)]
}

type pair struct{ key, value []byte }

type memoryBucket struct {
	tree     *btree.BTreeG[pair]
	sequence uint64
}

func (b *memoryBucket) Get(key []byte) []byte {
	found, _ := b.tree.Get(pair{key: key})
	return found.value
}

func (b *memoryBucket) Put(key, value []byte) error {
	b.tree.ReplaceOrInsert(pair{bytes.Clone(key), append([]byte{}, value...)})
	return nil
}

func (b *memoryBucket) Delete(key []byte) error {
	b.tree.Delete(pair{key: key})
	return nil
}

func (b *memoryBucket) Scan(r Range) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		visit := func(p pair) bool {
			return r.Reaches(p.key) && (!r.Takes(p.value) || yield(p.key, p.value))
		}
		switch {
		case r.From == nil && r.Down:
			b.tree.Descend(visit)
		case r.From == nil:
			b.tree.AscendGreaterOrEqual(pair{key: r.Prefix}, visit)
		case r.Down:
			b.tree.DescendLessOrEqual(pair{key: r.From}, visit)
		default:
			b.tree.AscendGreaterOrEqual(pair{key: r.From}, visit)
		}
	}
}

func (*memoryBucket) Prefetch(iter.Seq[[]byte]) {}
func (b *memoryBucket) Count() int              { return b.tree.Len() }
func (b *memoryBucket) Sequence() uint64        { return b.sequence }

func (b *memoryBucket) SetSequence(sequence uint64) error {
	b.sequence = sequence
	return nil
}

func (b *memoryBucket) NextSequence() (uint64, error) {
	b.sequence++
	return b.sequence, nil
}
