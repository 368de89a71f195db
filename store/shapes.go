package store

import (
	"errors"
	"math/bits"
	"strings"
)

// Much of an entry is IDs, digests and times, which no dictionary shortens. Format 2 stores their digits as bits,
// and leaves a placeholder in the text. All of this file is part of that format, and must never change.

// The placeholders are control characters, which JSON cannot contain. Each is one more than the index of its shape.
const (
	aULID   = "\x01"
	aTime   = "\x02"
	aUID    = "\x03"
	aSHA256 = "\x04"
	aSHA1   = "\x05"
	aDigest = "\x06"
)

const hexDigits = "0123456789abcdef"

var shapes = [...]*shape{
	newShape(strings.Repeat("#", 26), "0123456789abcdefghjkmnpqrstvwxyz"),
	newShape("20##-##-##T##:##:##.######Z", hexDigits),
	newShape("########-####-####-####-############", hexDigits),
	newShape(strings.Repeat("#", 64), hexDigits),
	newShape(strings.Repeat("#", 40), hexDigits),
	newShape(`Digest":"`+strings.Repeat("#", 22), "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"),
}

// shortestString is the length of the shortest JSON string that can end in a shape.
const shortestString = 22

// shape is a form of text that a JSON string can end in.
type shape struct {
	// pattern has # for each digit.
	pattern, alphabet string
	// values has one more than the value of each digit, and zero for any other byte.
	values [256]byte
	// width is the bits of one digit, and size the bytes of all.
	width, size int
}

func newShape(pattern, alphabet string) *shape {
	s := &shape{pattern: pattern, alphabet: alphabet, width: bits.Len(uint(len(alphabet) - 1))}
	s.size = (strings.Count(pattern, "#")*s.width + 7) / 8
	for value := range len(alphabet) {
		s.values[alphabet[value]] = byte(value + 1)
	}
	return s
}

// ends reports whether a text ends in this shape.
func (s *shape) ends(text []byte) bool {
	if len(text) < len(s.pattern) {
		return false
	}
	text = text[len(text)-len(s.pattern):]
	for i := len(text) - 1; i >= 0; i-- {
		if want := s.pattern[i]; (want == '#' && s.values[text[i]] == 0) || (want != '#' && want != text[i]) {
			return false
		}
	}
	return true
}

// appendBits appends the digits of a text that has this shape. Zero bits fill the last byte.
func (s *shape) appendBits(to, text []byte) []byte {
	var pending, count int
	for i, c := range text {
		if s.pattern[i] != '#' {
			continue
		}
		if pending, count = pending<<s.width|int(s.values[c]-1), count+s.width; count >= 8 {
			count -= 8
			to = append(to, byte(pending>>count))
		}
	}
	if count > 0 {
		to = append(to, byte(pending<<(8-count)))
	}
	return to
}

// appendText is the inverse of appendBits.
func (s *shape) appendText(to, digits []byte) []byte {
	var pending, count int
	for i := range len(s.pattern) {
		c := s.pattern[i]
		if c == '#' {
			if count < s.width {
				pending, count, digits = pending<<8|int(digits[0]), count+8, digits[1:]
			}
			count -= s.width
			c = s.alphabet[pending>>count&(len(s.alphabet)-1)]
		}
		to = append(to, c)
	}
	return to
}

func isPlaceholder(c byte) bool { return c-1 < byte(len(shapes)) }

// splitDigits appends a text to outline with a placeholder for each shape, and the shapes' bits to digits.
// It fails for a text that already has a placeholder.
func splitDigits(outline, digits, text []byte) (_, _ []byte, ok bool) {
	copied, quote := 0, 0
	for i, c := range text {
		if isPlaceholder(c) {
			return nil, nil, false
		}
		if c != '"' {
			continue
		}
		if i-quote > shortestString {
			if n := longestShape(text[copied:i]); n >= 0 {
				from := i - len(shapes[n].pattern)
				outline, digits, copied = append(append(outline, text[copied:from]...), byte(n+1)), shapes[n].appendBits(digits, text[from:i]), i
			}
		}
		quote = i
	}
	return append(outline, text[copied:]...), digits, true
}

// longestShape returns the index of the longest shape that a text ends in, or -1.
func longestShape(text []byte) int {
	found := -1
	for n, s := range shapes {
		if (found < 0 || len(s.pattern) > len(shapes[found].pattern)) && s.ends(text) {
			found = n
		}
	}
	return found
}

var errDigits = errors.New("its digits do not fit its text")

// joinDigits is the inverse of splitDigits.
func joinDigits(outline, digits []byte) ([]byte, error) {
	text, copied := make([]byte, 0, len(outline)+3*len(digits)), 0
	for i, c := range outline {
		if !isPlaceholder(c) {
			continue
		}
		s := shapes[c-1]
		if len(digits) < s.size {
			return nil, errDigits
		}
		text, digits, copied = s.appendText(append(text, outline[copied:i]...), digits), digits[s.size:], i+1
	}
	if len(digits) > 0 {
		return nil, errDigits
	}
	return append(text, outline[copied:]...), nil
}
