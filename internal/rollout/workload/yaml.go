package workload

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

// pieceBytes is how much of a list is parsed at once. The YAML parser takes about fifty times its input in memory, and cannot stream.
const pieceBytes = 64 << 10

var (
	// A list's items begin like this in block style, and in the flow style of `kubectl -o kyaml`.
	blockItems = lazyregexp.New(`^["']?items["']?:\s*(#.*)?\s*$`)
	flowItems  = lazyregexp.New(`^  items: \[\{\s*$`)
	itemDash   = lazyregexp.New(`^ *-(\s|$)`)
	topKey     = lazyregexp.New(`^[^\s#-]`)
	anchor     = lazyregexp.New(`[:-] &[\w-]+(\s|$)`)
)

// readYAML reads one document, and passes it on as JSON. A large list comes as several lists, each with some of the items.
func readYAML(text *bufio.Reader, use func(piece []byte) error) error {
	var piece []byte
	flush := func(ending string) error {
		converted, err := yaml.YAMLToJSON(append(piece, ending...))
		if err != nil {
			return err
		}
		return use(converted)
	}
	var list listSplitter
	for hasAPIVersion := false; ; {
		// The concatenated output of two kubectl commands has no "---" in between.
		// Read as a single object, the first would go unjudged.
		if next, _ := text.Peek(len("apiVersion:")); string(next) == "apiVersion:" {
			if hasAPIVersion {
				return flush("")
			}
			hasAPIVersion = true
		}
		line, err := text.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if rest, isMarker := bytes.CutPrefix(line, []byte("---")); isMarker {
			if rest = bytes.TrimSpace(rest); len(rest) > 0 && rest[0] != '#' {
				return errors.New("something other than a comment follows ---")
			}
			return flush("")
		}
		if list.splitsBefore(line, piece) && len(piece) > list.head+pieceBytes {
			if err := flush(list.ending); err != nil {
				return err
			}
			if piece = piece[:list.head]; list.ending != "" {
				continue // the line only separates two items
			}
		}
		if piece = append(piece, line...); err != nil {
			return flush("")
		}
	}
}

// listSplitter finds the lines at which a list can be cut between two items.
type listSplitter struct {
	// head is the length of all that precedes the items. It is zero outside of them.
	head int
	// separator is the prefix of a line between two items, and ending closes a list that is cut there.
	separator []byte
	ending    string
	// anchored is true once a later item may refer to an earlier one.
	anchored bool
}

func (s *listSplitter) splitsBefore(line, piece []byte) bool {
	s.anchored = s.anchored || (bytes.Contains(line, []byte(" &")) && anchor().Match(line))
	switch {
	case s.head == 0 && blockItems().Match(line):
		s.head = len(piece) + len(line)
	case s.head == 0 && flowItems().Match(line):
		s.head, s.separator, s.ending = len(piece)+len(line), []byte("  }, {"), "}]}"
	case s.head == 0 || len(line) == 0:
	case line[0] != ' ' && topKey().Match(line), bytes.HasPrefix(line, []byte("  }]")):
		*s = listSplitter{anchored: true} // the items have ended
	case s.separator == nil && itemDash().Match(line):
		s.separator = line[:bytes.IndexByte(line, '-')+1]
	case s.separator != nil:
		return !s.anchored && bytes.HasPrefix(line, s.separator)
	}
	return false
}
