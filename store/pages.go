package store

import (
	"encoding/binary"
	"fmt"
	"io"

	bolt "go.etcd.io/bbolt"
)

// bbolt has no checksums on its pages and trusts what they say. One flipped bit can link
// them into a loop, on which its cursors and its own check use up all memory. These are the
// parts of its file format that it takes to rule that out.
const (
	pageHeaderSize, elementSize, bucketHeaderSize = 16, 16, 16
	branchPage, leafPage                          = 0x01, 0x02
	bucketElement                                 = 0x01
)

var native = binary.NativeEndian

// pageWalk reads a whole file. An offset out of range panics, as it would in bbolt.
type pageWalk struct {
	file     io.ReaderAt
	pageSize uint64
	seen     []bool
}

// checkPages checks that the pages in use form a tree, and that no element points outside its page.
func checkPages(tx *bolt.Tx, file io.ReaderAt) error {
	size := int64(tx.DB().Info().PageSize)
	walk := pageWalk{file: file, pageSize: uint64(size), seen: make([]bool, tx.Size()/size)}
	return walk.visit(uint64(tx.Cursor().Bucket().Root()))
}

func (w pageWalk) visit(id uint64) error {
	page, err := w.read(id, 1)
	if err != nil {
		return err
	}
	if w.seen[id] || native.Uint64(page) != id {
		return fmt.Errorf("page %d is out of place", id)
	}
	w.seen[id] = true
	if overflow := uint64(native.Uint32(page[12:])); overflow > 0 {
		if page, err = w.read(id, 1+overflow); err != nil {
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
		if kind == branchPage {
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
