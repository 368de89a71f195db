// Package journal is the part of the history that an auditor has to understand:
// how entries are chained and signed, how they are exported, and how that is
// verified. It knows no store. docs/storage.md specifies the same in prose.
package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Version is the format version of export lines and of signed messages.
const Version = 1

// Whole names the chain that covers every entry. Each namespace also has a chain of its own.
const Whole = ""

// ChainOf names a namespace's chain.
func ChainOf(namespace string, uid types.UID) string { return namespace + "/" + string(uid) }

// NamespaceOf is the inverse of [ChainOf].
func NamespaceOf(chain string) (namespace string, uid types.UID) {
	namespace, rest, _ := strings.Cut(chain, "/")
	return namespace, types.UID(rest)
}

// Hash is a SHA-256 sum.
type Hash [sha256.Size]byte

// Digest is the hash of an entry's exact bytes.
func Digest(entry []byte) Hash { return sha256.Sum256(entry) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return fmt.Errorf("a hash has %d hex digits", hex.EncodedLen(len(h)))
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Tip is the position and link of a chain's latest entry.
type Tip struct {
	Position uint64 `json:"position"`
	Link     Hash   `json:"link"`
}

// Begin is the tip of a chain with no entry.
func Begin(chain string) Tip { return Tip{Link: sha256.Sum256([]byte(chain))} }

// Extend adds an entry's digest or, to the whole chain, the link of a namespace's entry.
// No body goes in, so a chain still verifies once bodies are pruned.
func (t *Tip) Extend(position uint64, with Hash) {
	var input [2*sha256.Size + 8]byte
	copy(input[:], t.Link[:])
	binary.BigEndian.PutUint64(input[sha256.Size:], position)
	copy(input[sha256.Size+8:], with[:])
	t.Position, t.Link = position, sha256.Sum256(input[:])
}
