package journal

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strings"
	"time"
)

// KeyPrefix starts a public key as text.
const KeyPrefix = "ed25519:"

var base64Text = base64.StdEncoding.Strict()

// Key is a public key: [KeyPrefix], and its 32 bytes in base64.
type Key string

// KeyOf spells out a public key.
func KeyOf(public ed25519.PublicKey) Key { return Key(KeyPrefix + base64Text.EncodeToString(public)) }

// Public decodes the key. It returns nil if the text is not a valid key.
func (k Key) Public() ed25519.PublicKey {
	raw, err := base64Text.DecodeString(strings.TrimPrefix(string(k), KeyPrefix))
	if err != nil || len(raw) != ed25519.PublicKeySize || KeyOf(raw) != k {
		return nil
	}
	return raw
}

// Checkpoint is a signed statement of a chain's tip at some time.
type Checkpoint struct {
	// Interim is true for a checkpoint stored inside the journal. It cannot end an export, or anyone could truncate an export there unnoticed.
	Interim bool   `json:"interim,omitempty"`
	Chain   string `json:"chain,omitempty"`
	Tip
	Time      time.Time `json:"time"`
	Key       Key       `json:"key"`
	Signature []byte    `json:"signature"`
}

// Sign returns a copy of the checkpoint with its key and signature set.
func (c Checkpoint) Sign(key ed25519.PrivateKey) *Checkpoint {
	c.Time, c.Key = c.Time.UTC().Truncate(time.Second), KeyOf(key.Public().(ed25519.PublicKey))
	c.Signature = ed25519.Sign(key, c.message())
	return &c
}

// Signed reports whether the checkpoint's own key has signed it. That says nothing of whose key it is.
func (c *Checkpoint) Signed() bool {
	public := c.Key.Public()
	return public != nil && ed25519.Verify(public, c.message(), c.Signature)
}

// message returns the bytes to sign. Their prefix differs from a stamp's, since the same key signs both.
func (c *Checkpoint) message() []byte {
	kind := "checkpoint"
	if c.Interim {
		kind = "interim-checkpoint"
	}
	return fmt.Appendf(nil, "rollstamp.dev/%s\n%d\n%s\n%d\n%x\n%s\n", kind, Version, c.Chain, c.Position, c.Link[:], c.Time.UTC().Format(time.RFC3339Nano))
}
