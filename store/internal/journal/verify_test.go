package journal

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// everyKindOfLine has each kind of note, a pruned entry and two namespaces.
func everyKindOfLine(t *testing.T) *export {
	e := newExport(t).note(Whole, Note{Began: true}).note(shop, Note{Key: &KeyChange{To: publicKey(1)}}).rollout(shop, "a").rollout(bank, "b")
	e.note(Whole, Note{Checkpoint: e.checkpoint(Whole, true)})
	return e.dropBody(3).note(shop, Note{Pruned: &Pruning{Before: noon, Rollouts: 1, Positions: []uint64{3}}})
}

// An auditor may write a verifier from docs/storage.md, so this spells out the bytes that it describes.
func TestLinksAndSignaturesAreAsDocumented(t *testing.T) {
	const entry = `{"record":"a"}`
	start, digest := sha256.Sum256([]byte(shop)), sha256.Sum256([]byte(entry))
	link := sha256.Sum256(slices.Concat(start[:], []byte{0, 0, 0, 0, 0, 0, 1, 2}, digest[:]))
	tip := Begin(shop)
	tip.Extend(258, Digest([]byte(entry)))
	require.Equal(t, Tip{Position: 258, Link: link}, tip)

	for interim, kind := range map[bool]string{false: "checkpoint", true: "interim-checkpoint"} {
		signed := Checkpoint{Interim: interim, Chain: shop, Tip: tip, Time: noon}.Sign(privateKey(1))
		message := "rollstamp.dev/" + kind + "\n1\nshop/uid-1\n258\n" + hex.EncodeToString(link[:]) + "\n2026-03-01T12:00:00Z\n"
		require.True(t, ed25519.Verify(signed.Key.Public(), []byte(message), signed.Signature))
	}
}

func TestAWholeExportIsSummedUp(t *testing.T) {
	var v Verifier
	require.NoError(t, verify(&v, everyKindOfLine(t).text()))
	require.EqualValues(t, 6, v.Entries)
	require.EqualValues(t, 1, v.Pruned)
	require.Equal(t, []Key{publicKey(1)}, v.Keys)
	require.Equal(t, 2, v.Chains())
	require.True(t, v.Covers("shop"))
	require.False(t, v.Covers("sho"))
}

func TestAnExportCanBeReadInPagesAndWithBlankLines(t *testing.T) {
	var v Verifier
	for line := range strings.Lines(everyKindOfLine(t).text()) {
		require.NoError(t, v.Read(strings.NewReader("\r\n  "+strings.TrimSpace(line)+" \r\n")))
	}
	require.NoError(t, v.Finish())
}

func TestEveryChangedByteIsFoundAtItsLine(t *testing.T) {
	whole := slices.Collect(strings.Lines(everyKindOfLine(t).text()))
	for i, line := range whole {
		for at := range len(line) - 1 {
			flipped := []byte(line)
			flipped[at] ^= 1
			err := verify(&Verifier{}, strings.Join(slices.Concat(whole[:i], []string{string(flipped)}, whole[i+1:]), ""))
			if strings.Contains(line, `"digest"`) {
				// A pruned entry has no link of its own, so the change may show only at the next checkpoint.
				requireFault(t, err, "line")
			} else {
				requireFault(t, err, fmt.Sprint("line ", i+1, " "))
			}
		}
	}
}

func TestWhatEvenTheKeysHolderCannotSign(t *testing.T) {
	two := func() *export { return newExport(t).rollout(shop, "a").rollout(bank, "b") }
	for want, text := range map[string]string{
		"position 1 was removed, and no pruning accounts for that": two().dropBody(1).text(),
		"a checkpoint from within the journal":                     two().closedBy(two().checkpoint(Whole, true)),
		"is of shop/uid-1 alone, and there are other entries":      two().closedBy(two().checkpoint(shop, false)),
		"the rest were removed":                                    two().closedBy(two().rollout(shop, "c").checkpoint(Whole, false)),
		"text follows the last checkpoint":                         two().text() + "a remark",
		"line 4 follows the last checkpoint":                       two().text() + two().text(),
	} {
		requireFault(t, verify(&Verifier{}, text), want)
	}
}

func TestOnlyPinnedKeysMayHaveSigned(t *testing.T) {
	rotated := newExport(t).note(shop, Note{Key: &KeyChange{From: publicKey(2), To: publicKey(1)}}).text()
	require.NoError(t, verify(&Verifier{Pinned: []Key{publicKey(1), publicKey(2)}}, rotated))
	requireFault(t, verify(&Verifier{Pinned: []Key{publicKey(1)}}, rotated), string(publicKey(2)))
	requireFault(t, verify(&Verifier{Pinned: []Key{publicKey(2)}}, newExport(t).rollout(shop, "a").text()), string(publicKey(1)))
}

func TestAJournalHasToPassThroughASavedCheckpoint(t *testing.T) {
	earlier := func() *export { return newExport(t).rollout(shop, "a").rollout(shop, "b") }
	saved := func(chain string) *Verifier {
		return &Verifier{Saved: []Checkpoint{*earlier().checkpoint(chain, false)}}
	}
	for _, chain := range []string{Whole, shop} {
		require.NoError(t, verify(saved(chain), earlier().rollout(bank, "c").text()))
		requireFault(t, verify(saved(chain), newExport(t).rollout(shop, "a").text()), "it was cut back")
		requireFault(t, verify(saved(chain), newExport(t).rollout(shop, "a").rollout(shop, "other").text()), "it was rewritten")
	}
}

func TestWhatCannotBeCheckedIsNoFault(t *testing.T) {
	for text, want := range map[string]string{
		`{"v":2,"n":1,"new":true}`:          "use a newer rollstamp",
		"id,namespace\na,shop":              ErrNoExport.Error(),
		`{"kind":"RolloutRecord"}`:          ErrNoExport.Error(),
		strings.Repeat("x", maxLineBytes+1): ErrNoExport.Error(),
	} {
		err := verify(&Verifier{}, text)
		require.ErrorContains(t, err, want)
		require.NotErrorAs(t, err, new(Fault))
	}
}

func TestAKeyHasOneSpelling(t *testing.T) {
	key := string(publicKey(1))
	require.Equal(t, privateKey(1).Public(), Key(key).Public())
	for _, other := range []string{"", strings.TrimPrefix(key, KeyPrefix), strings.TrimSuffix(key, "="), key + "\n", KeyPrefix + "AAAA"} {
		require.Nil(t, Key(other).Public(), other)
	}
}
