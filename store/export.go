package store

import (
	"errors"
	"fmt"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// These bound a page, and with it the length of a transaction.
const (
	pageBytes     = 1 << 20
	pagePositions = 200_000
)

// Journal returns one page of an export, a backup or a consistency check. The store keeps no state between pages.
// Damage is reported in the page's Fault field, and not as an error.
func (s *History) Journal(request Page) (*v1.RolloutJournal, error) {
	page := &v1.RolloutJournal{}
	err := s.view(func(tx kv.Tx) (err error) {
		e := exporter{tx: tx, backup: request.Subresource == v1.SubresourceBackup, names: map[uint64]string{wholeChain: journal.Whole}}
		if request.Namespace != "" {
			if e.chain, err = latestChain(tx, request.Namespace); err != nil {
				return err
			}
		}
		if page.Chain, err = e.nameOf(e.chain); err != nil {
			return err
		}
		if request.Subresource == v1.SubresourceCheck {
			return checkPage(tx, e.chain, request.Name, page)
		}
		var from uint64
		if _, err := fmt.Sscanf(request.Name, "%d-%d", &from, &e.number); err != nil && request.Name != v1.FirstPage {
			return ErrBadToken
		}
		text := make([]byte, 0, pageBytes+pageBytes/16)
		next, err := e.lines(from, func(line exportLine) (more bool, err error) {
			text, err = line.Append(text)
			text = append(text, '\n')
			return len(text) < pageBytes, err
		})
		if page.Lines, page.Percent = string(text), 100; next != 0 {
			page.Next, page.Percent = fmt.Sprintf("%d-%d", next, e.number), percent(tx, next)
		}
		return err
	})
	if errors.Is(err, ErrDamaged) {
		return &v1.RolloutJournal{Chain: page.Chain, Fault: asFault(err).Error()}, nil
	}
	return page, err
}

func percent(tx kv.Tx, position uint64) int32 {
	return int32(min(99, 100*position/tx.Bucket(bucketJournal).Sequence()))
}

// exportLine is a [journal.Line] or a backupLine.
type exportLine interface {
	Append(out []byte) ([]byte, error)
}

func (l backupLine) Append(out []byte) ([]byte, error) {
	text, err := journal.Marshal(l)
	return append(out, text...), err
}

// exporter reads each page in its own short transaction, and includes entries that were appended since the first page.
// The last page ends with the current checkpoint, so the export is complete as of that moment.
type exporter struct {
	tx     kv.Tx
	chain  uint64
	backup bool
	// number is the line number of the last line produced.
	number uint64
	names  map[uint64]string
}

// lines sends a page's worth, and returns the position that the next page starts at, or zero.
func (e *exporter) lines(from uint64, send func(exportLine) (more bool, err error)) (next uint64, err error) {
	passed, more := 0, true
	for position, value := range positions(e.tx, from) {
		if passed++; !more || passed > pagePositions {
			return position, nil
		}
		line, err := e.line(position, value)
		if err == nil && line != nil {
			more, err = send(line)
		}
		if err != nil {
			return 0, err
		}
	}
	head, err := readHead(e.tx, e.chain)
	if err == nil && head == nil && e.number == 0 {
		if err = ErrNoJournal; e.chain == wholeChain && !headIn(e.tx).Empty() {
			err = disagrees("it has had entries, and they are gone")
		}
	}
	if err != nil || head == nil {
		return 0, err
	}
	if e.backup {
		rest, err := readRest(e.tx)
		if err != nil {
			return 0, err
		}
		if _, err := send(backupLine{Rest: rest}); err != nil {
			return 0, err
		}
	}
	_, err = send(&journal.Line{Version: journal.Version, Number: e.number + 1, Checkpoint: head})
	return 0, err
}

// line returns the export line for a position, or nil if the position is not part of this export.
func (e *exporter) line(position uint64, value []byte) (exportLine, error) {
	if value == nil {
		if !e.backup {
			return nil, nil
		}
		body, err := readBody(e.tx, position)
		return backupLine{Position: position, Series: body}, err
	}
	s, err := parseJournalValue(value)
	if err != nil || (e.chain != wholeChain && s.chain != e.chain) {
		return nil, entryError(position, err)
	}
	e.number++
	line := &journal.Line{Version: journal.Version, Number: e.number, Position: position, Digest: s.hash}
	if len(s.packed) > 0 {
		line.Link, line.Digest = s.hash, journal.Hash{}
		if line.Entry, err = s.body(); err == nil && !fastjson.Valid(line.Entry) {
			err = errors.New("it is not JSON")
		}
		if err != nil {
			return nil, entryError(position, err)
		}
	}
	line.Chain, err = e.nameOf(s.chain)
	return line, err
}

func (e *exporter) nameOf(number uint64) (string, error) {
	if name, known := e.names[number]; known {
		return name, nil
	}
	head, err := readHead(e.tx, number)
	if err != nil {
		return "", err
	} else if head == nil {
		return "", fmt.Errorf("%w: chain %d has no head", ErrDamaged, number)
	}
	e.names[number] = head.Chain
	return head.Chain, nil
}
