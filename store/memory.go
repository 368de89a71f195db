package store

import (
	"crypto/ed25519"
	"errors"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// InMemory returns an empty history that is never written to a disk. It signs with a key of its own.
func InMemory() (*History, error) {
	s := &History{db: &kv.Memory{}}
	_, key, err := ed25519.GenerateKey(nil)
	s.SignWith(func() ed25519.PrivateKey { return key })
	return s, errors.Join(err, s.update(writeMeta), s.view(s.readMeta))
}
