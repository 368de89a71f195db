package journal

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// An export has one spelling, which released verifiers check with Marshal.
func FuzzALineIsSpelledAsMarshalDoes(f *testing.F) {
	f.Add(uint64(4), shop, []byte(`{"record":"a","event":{"message":"<a & b> \u003c \/ é `+"\u2028\xff"+`","n":1.0E3}}`))
	f.Add(uint64(4), Whole, []byte("{ \"a\": [1, \"b c\"],\n\"a\": null }"))
	f.Add(uint64(0), shop, []byte(`null`))
	f.Add(uint64(4), "a\"\u2028<", []byte(`{}`))
	f.Add(uint64(4), shop, []byte(`{"a":`))
	f.Add(uint64(4), shop, []byte(`{} {}`))
	f.Fuzz(func(t *testing.T, position uint64, chain string, entry []byte) {
		line := &Line{Version: Version, Number: position + 1, Position: position, Chain: chain, Link: Digest(entry), Entry: entry}
		want, invalid := Marshal(line)
		got, err := line.Append([]byte("before"))
		if require.Equal(t, invalid == nil, err == nil, err); err == nil {
			require.Equal(t, "before"+string(want), string(got))
		}
	})
}
