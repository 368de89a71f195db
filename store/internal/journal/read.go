package journal

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/rollstamp/rollstamp/internal/fastjson"
)

// maxLineBytes is far above the largest entry.
const maxLineBytes = 16 << 20

// ErrNoExport means that a text is something else altogether.
var ErrNoExport = errors.New("it is not a journal export")

// Read verifies the lines of an export, or of one page of it. It ignores blank lines, and white space around a line.
func (v *Verifier) Read(text io.Reader) error {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxLineBytes)
	// An unreadable first line is damage only if the second shows that this is an export.
	var first error
	for scanner.Scan() {
		raw := bytes.TrimSpace(scanner.Bytes())
		if len(raw) == 0 {
			continue
		}
		line, readable := parseLine(raw)
		switch {
		case first != nil && line != nil && line.Version > 0:
			return first
		case first != nil:
			return ErrNoExport
		case readable:
			if err := v.Add(line); err != nil {
				return err
			}
		case v.End != nil:
			return Faultf("text follows the last checkpoint, so it was inserted")
		case v.Entries > 0 || bytes.HasPrefix(raw, []byte(`{"v":`)):
			return Faultf("line %d is not as it was exported: it was edited or cut short", v.Entries+1)
		default:
			first = Faultf("line 1 is not as it was exported: it was edited, respelled or inserted")
		}
	}
	switch err := scanner.Err(); {
	case first != nil, errors.Is(err, bufio.ErrTooLong) && v.Entries == 0:
		return ErrNoExport
	case errors.Is(err, bufio.ErrTooLong):
		return Faultf("line %d is longer than any that is exported", v.Entries+1)
	default:
		return err
	}
}

// parseLine accepts only the canonical encoding.
// JSON parsers differ on duplicate keys and on case, so another encoding could show a reader an entry that was not verified.
func parseLine(raw []byte) (*Line, bool) {
	var line Line
	if fastjson.Unmarshal(raw, &line) != nil {
		return nil, false
	}
	spelled, err := line.Append(make([]byte, 0, len(raw)))
	return &line, line.Version > Version || (err == nil && bytes.Equal(spelled, raw))
}
