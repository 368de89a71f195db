package store

import (
	"bytes"
	"iter"

	bolt "go.etcd.io/bbolt"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// File is a history in one bbolt file. The file is locked, so only one process can have it open to write.
type File struct {
	History
	file *bolt.DB
	path string
}

func (s *File) use(file *bolt.DB) { s.file, s.db = file, boltDB{file} }

// String returns the path of the file.
func (s *File) String() string { return s.path }

// Close releases the file.
func (s *File) Close() error { return s.file.Close() }

type boltDB struct{ *bolt.DB }

func (db boltDB) View(read func(kv.Tx) error) error {
	return db.DB.View(func(tx *bolt.Tx) error { return read(viewOf(tx)) })
}

func (db boltDB) PriorityView(read func(kv.Tx) error) error { return db.View(read) }

func (db boltDB) Update(write func(kv.Tx) error) error {
	return db.DB.Update(func(tx *bolt.Tx) error {
		if _, err := tx.CreateBucketIfNotExists(bucketByCommit); err != nil {
			return err
		}
		// Keys are appended to these buckets, overall or within a namespace, so their pages need little spare room.
		tx.Bucket(bucketJournal).FillPercent = 1
		for _, name := range [][]byte{bucketRecords, bucketIDs, bucketByNamespace, bucketRunning} {
			tx.Bucket(name).FillPercent = 0.8
		}
		// Jobs have names of their own, which land anywhere in this index. An uneven split would leave its pages half empty.
		tx.Bucket(bucketByWorkload).FillPercent = 0.65
		return write(boltTx{tx})
	})
}

type boltTx struct{ *bolt.Tx }

func (tx boltTx) Bucket(name []byte) kv.Bucket { return boltBucket{tx.Tx.Bucket(name)} }

func (tx boltTx) UsedBytes() int64 {
	stats := tx.DB().Stats()
	return tx.Size() - int64(stats.FreePageN+stats.PendingPageN)*int64(tx.DB().Info().PageSize)
}

// boltView keeps each bucket open, with a cursor. A read-only transaction of bbolt would look the bucket up again for each key.
type boltView struct {
	boltTx
	opened map[string]kv.Bucket
}

func viewOf(tx *bolt.Tx) boltView { return boltView{boltTx{tx}, map[string]kv.Bucket{}} }

func (v boltView) Bucket(name []byte) kv.Bucket {
	if v.opened[string(name)] == nil {
		v.opened[string(name)] = &viewedBucket{boltBucket: boltBucket{v.Tx.Bucket(name)}}
	}
	return v.opened[string(name)]
}

type viewedBucket struct {
	boltBucket
	cursor *bolt.Cursor
}

func (b *viewedBucket) Get(key []byte) []byte {
	if b.cursor == nil {
		b.cursor = b.Cursor()
	}
	if k, value := b.cursor.Seek(key); bytes.Equal(k, key) {
		return value
	}
	return nil
}

type boltBucket struct{ *bolt.Bucket }

func (boltBucket) Prefetch(iter.Seq[[]byte]) {}

func (b boltBucket) Count() int { return b.Stats().KeyN }

func (b boltBucket) Scan(r kv.Range) iter.Seq2[[]byte, []byte] {
	return func(yield func(k, value []byte) bool) {
		cursor := b.Cursor()
		next := cursor.Next
		if r.Down {
			next = cursor.Prev
		}
		for k, value := seek(cursor, r); k != nil && r.Reaches(k); k, value = next() {
			if r.Takes(value) && !yield(k, value) {
				return
			}
		}
	}
}

func seek(cursor *bolt.Cursor, r kv.Range) (k, value []byte) {
	switch {
	case r.From == nil && r.Down:
		return cursor.Last()
	case r.From == nil:
		return cursor.Seek(r.Prefix)
	}
	switch k, value = cursor.Seek(r.From); {
	case !r.Down || bytes.Equal(k, r.From):
		return k, value
	case k == nil:
		return cursor.Last()
	}
	return cursor.Prev()
}
