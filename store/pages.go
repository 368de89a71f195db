package store

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// bbolt has no checksums on its pages and trusts what they say. One flipped bit can link
// them into a loop, or make one billions of pages long, and bbolt then uses up all memory.
// These are the parts of its file format that it takes to rule that out.
const (
	pageHeaderSize, elementSize, bucketHeaderSize = 16, 16, 16
	branchPage, leafPage, freelistPage            = 0x01, 0x02, 0x10
	bucketElement                                 = 0x01
	metaPages, pageIDSize                         = 2, 8
	// freelistInMeta is where a meta page has the ID of the freelist's page.
	freelistInMeta = pageHeaderSize + 32
	// noFreelist is the ID that `bbolt surgery freelist abandon` leaves there. bbolt then works the list out.
	noFreelist = math.MaxUint64
	// countFollows is the count of a long freelist, whose first element is the real count.
	countFollows = 0xFFFF
)

var native = binary.NativeEndian

// pageWalk reads a whole file. An offset out of range panics, as it would in bbolt.
type pageWalk struct {
	file     io.ReaderAt
	pageSize uint64
	seen     []bool
}

// checkPages checks the freelist, which the first write replaces.
// If whole is set, it also checks that the pages in use form a tree, and that no element points outside its page.
func checkPages(tx *bolt.Tx, file io.ReaderAt, whole bool) error {
	size := int64(tx.DB().Info().PageSize)
	walk := pageWalk{file: file, pageSize: uint64(size), seen: make([]bool, tx.Size()/size)}
	// Transactions write the two meta pages in turn.
	if err := walk.freelist(uint64(tx.ID() % metaPages)); err != nil || !whole {
		return err
	}
	return walk.visit(uint64(tx.Cursor().Bucket().Root()))
}

// freelist checks that the freelist of a meta page lies within the file, and lists only pages that could be free.
func (w pageWalk) freelist(metaID uint64) error {
	meta, err := w.read(metaID, 1)
	if err != nil {
		return err
	}
	id := native.Uint64(meta[freelistInMeta:])
	if id == noFreelist {
		return nil
	}
	page, err := w.read(id, 1)
	if err != nil {
		return err
	}
	count, start := uint64(native.Uint16(page[10:])), id*w.pageSize+pageHeaderSize
	if count == countFollows {
		count, start = native.Uint64(page[pageHeaderSize:]), start+pageIDSize
	}
	pages := 1 + uint64(native.Uint32(page[12:]))
	garbled := fmt.Errorf("page %d, the list of free pages, is garbled", id)
	if native.Uint64(page) != id || native.Uint16(page[8:]) != freelistPage || !w.claim(id, pages) || count > ((id+pages)*w.pageSize-start)/pageIDSize {
		return garbled
	}
	free := make([]uint64, count)
	if err := binary.Read(io.NewSectionReader(w.file, int64(start), int64(count*pageIDSize)), native, free); err != nil {
		return err
	}
	for _, id := range free {
		if !w.claim(id, 1) {
			return garbled
		}
	}
	return nil
}

// claim marks pages as seen. It reports whether they are in the file, and had no other use.
func (w pageWalk) claim(id, count uint64) bool {
	if pages := uint64(len(w.seen)); id < metaPages || id >= pages || id+count > pages || slices.Contains(w.seen[id:id+count], true) {
		return false
	}
	for i := range count {
		w.seen[id+i] = true
	}
	return true
}

func (w pageWalk) visit(id uint64) error {
	page, err := w.read(id, 1)
	if err != nil {
		return err
	}
	pages := 1 + uint64(native.Uint32(page[12:]))
	if native.Uint64(page) != id || !w.claim(id, pages) {
		return fmt.Errorf("page %d is out of place", id)
	}
	if pages > 1 {
		if page, err = w.read(id, pages); err != nil {
			return err
		}
	}
	return w.elements(id, page, false)
}

func (w pageWalk) read(id, count uint64) ([]byte, error) {
	if pages := uint64(len(w.seen)); id >= pages || id+count > pages || count*w.pageSize > 4*maxValueBytes {
		return nil, fmt.Errorf("page %d is out of range", id)
	}
	page := make([]byte, count*w.pageSize)
	_, err := w.file.ReadAt(page, int64(id*w.pageSize))
	return page, err
}

func (w pageWalk) elements(id uint64, page []byte, inline bool) error {
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0 || inline) {
		return fmt.Errorf("page %d is neither a branch nor a leaf", id)
	}
	for i := range count {
		element := page[pageHeaderSize+i*elementSize:]
		field := func(n int) uint64 { return uint64(native.Uint32(element[4*n:])) }
		var err error
		if (kind == branchPage && field(1) == 0) || (kind == leafPage && field(2) == 0) {
			err = fmt.Errorf("page %d has an empty key", id)
		} else if kind == branchPage {
			_ = element[field(0):][:field(1)]
			err = w.visit(native.Uint64(element[8:]))
		} else if value := element[field(1)+field(2):][:field(3):field(3)]; field(0)&bucketElement != 0 {
			err = w.bucket(id, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w pageWalk) bucket(in uint64, value []byte) error {
	if root := native.Uint64(value); root != 0 {
		return w.visit(root)
	}
	return w.elements(in, value[bucketHeaderSize:], true)
}
