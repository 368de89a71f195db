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

// Public returns the key, or nil if the text is none.
func (k Key) Public() ed25519.PublicKey {
	raw, err := base64Text.DecodeString(strings.TrimPrefix(string(k), KeyPrefix))
	if err != nil || len(raw) != ed25519.PublicKeySize || KeyOf(raw) != k {
		return nil
	}
	return raw
}

// Checkpoint is the server's signed word on how far a chain had come.
type Checkpoint struct {
	Chain string `json:"chain,omitempty"`
	Tip
	Time      time.Time `json:"time"`
	Key       Key       `json:"key"`
	Signature []byte    `json:"signature"`
}

// Sign makes a checkpoint.
func Sign(key ed25519.PrivateKey, chain string, tip Tip, now time.Time) Checkpoint {
	c := Checkpoint{Chain: chain, Tip: tip, Time: now.UTC().Truncate(time.Second), Key: KeyOf(key.Public().(ed25519.PublicKey))}
	c.Signature = ed25519.Sign(key, c.message())
	return c
}

// Signed reports whether the checkpoint's own key has signed it. That says nothing of whose key it is.
func (c *Checkpoint) Signed() bool {
	public := c.Key.Public()
	return public != nil && ed25519.Verify(public, c.message(), c.Signature)
}

// message starts otherwise than a stamp's, which the same key signs.
func (c *Checkpoint) message() []byte {
	return fmt.Appendf(nil, "rollstamp.dev/checkpoint\n%d\n%s\n%d\n%x\n%s\n", Version, c.Chain, c.Position, c.Link[:], c.Time.Format(time.RFC3339Nano))
}
