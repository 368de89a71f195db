package journal

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	shop = "shop/uid-1"
	bank = "bank/uid-2"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func privateKey(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func publicKey(seed byte) Key { return KeyOf(privateKey(seed).Public().(ed25519.PublicKey)) }

// export writes a journal with no store behind it, so that a test can also sign one that no store would write.
type export struct {
	t     *testing.T
	lines []Line
	tips  map[string]*Tip
	key   ed25519.PrivateKey
}

func newExport(t *testing.T) *export {
	return &export{t: t, tips: map[string]*Tip{}, key: privateKey(1)}
}

func (e *export) tip(chain string) *Tip {
	if e.tips[chain] == nil {
		e.tips[chain] = new(Begin(chain))
	}
	return e.tips[chain]
}

func (e *export) add(chain string, entry []byte) *export {
	position, tip := e.tip(Whole).Position+1, e.tip(chain)
	tip.Extend(position, Digest(entry))
	if chain != Whole {
		e.tip(Whole).Extend(position, tip.Link)
	}
	e.lines = append(e.lines, Line{Position: position, Chain: chain, Link: tip.Link, Entry: entry})
	return e
}

func (e *export) rollout(chain, id string) *export {
	return e.add(chain, fmt.Appendf(nil, `{"record":%q,"event":{"state":"Failed"}}`, id))
}

func (e *export) note(chain string, note Note) *export {
	note.Time = noon
	entry, err := Marshal(note)
	require.NoError(e.t, err)
	return e.add(chain, entry)
}

// dropBody leaves of a line what pruning does.
func (e *export) dropBody(number int) *export {
	line := &e.lines[number-1]
	line.Digest, line.Entry, line.Link = Digest(line.Entry), nil, Hash{}
	return e
}

func (e *export) checkpoint(chain string, interim bool) *Checkpoint {
	return Checkpoint{Interim: interim, Chain: chain, Tip: *e.tip(chain), Time: noon}.Sign(e.key)
}

// closedBy returns all lines so far, and a checkpoint after them.
func (e *export) closedBy(last *Checkpoint) string {
	var text strings.Builder
	for i, line := range append(e.lines, Line{Checkpoint: last}) {
		line.Version, line.Number = Version, uint64(i+1)
		spelled, err := Marshal(line)
		require.NoError(e.t, err)
		fmt.Fprintf(&text, "%s\n", spelled)
	}
	return text.String()
}

func (e *export) text() string { return e.closedBy(e.checkpoint(Whole, false)) }

func verify(v *Verifier, text string) error {
	if err := v.Read(strings.NewReader(text)); err != nil {
		return err
	}
	return v.Finish()
}

func requireFault(t *testing.T, err error, want string) {
	t.Helper()
	require.ErrorAs(t, err, new(Fault))
	require.ErrorContains(t, err, want)
}
