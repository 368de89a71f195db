package workload

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// Released stamps and histories hold digests that were made with encoding/json alone.
func FuzzDigestsAreThoseOfEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`null`, `{}`, `[]`, `"a"`, `{"a"`, `{"a": [1, }`, `{"a": 1} trailing`,
		`{"b": [], "a": [null, true, false, {}, [[]]], "B": {"é": 1, "z": 2, "": 3}}`,
		`{"n": [0, -0, 1.0, 1e3, 1E+3, 9007199254740993, 123456789012345678901234567890]}`,
		`{"s": "<a & b> \u003c \/ \"\\ \b\f\n\r\t \u0000 \u007f \u2028 \u2029 é \ud83d\ude00", "<": 1}`,
		`{"lone": "\ud83d \ude00\ud83d x", "invalid": "` + "\xff\xc3(\xe2\x82" + `", "` + "\xff" + `": 1}`,
		`{"twice": {"a": 1}, "twice": {"b": 2}, "tw\u0069ce": {"c": 3}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var want map[string]any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		unreadable := decoder.Decode(&want)
		got, err := new(treeDecoder).decode(raw)
		if unreadable != nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		text, err := json.Marshal(want)
		require.NoError(t, err)
		require.Equal(t, string(text), string(got.appendJSON(nil)))
		hash := sha256.New()
		require.NoError(t, json.NewEncoder(hash).Encode(want))
		require.Equal(t, base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:16]), got.digest())
	})
}
