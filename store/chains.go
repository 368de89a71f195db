package store

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const (
	// wholeChain is the chain number of [journal.Whole]. The namespaces' chains are numbered from 1.
	wholeChain = 0
	// checkpointEvery is the number of positions between interim checkpoints.
	// A rewrite that also recomputes the hashes can be located to about this many entries.
	checkpointEvery = 256
	maxKnownHeads   = 4096
)

// signer holds the signing key. It is guarded by hub.commits.
type signer struct {
	key func() ed25519.PrivateKey
	// known has the digests of heads that this process signed, which need no checking.
	known map[uint64]journal.Hash
}

// SignWith sets the function that returns the signing key, which is called for each commit. Appending an entry fails until it is set.
func (s *History) SignWith(key func() ed25519.PrivateKey) {
	s.signer = signer{key: key, known: map[uint64]journal.Hash{}}
}

// chain is a hash chain that the current commit extends.
type chain struct {
	number uint64
	name   string
	tip    journal.Tip
	// signed is its stored head, or nil if it is new.
	signed *journal.Checkpoint
}

// readHead returns nil for a chain with no entry.
func readHead(tx kv.Tx, number uint64) (*journal.Checkpoint, error) {
	value := tx.Bucket(bucketChains).Get(key(number))
	if value == nil {
		return nil, nil
	}
	var head journal.Checkpoint
	if err := json.Unmarshal(value, &head); err != nil {
		return nil, fmt.Errorf("%w: the head of chain %d cannot be read: %w", ErrDamaged, number, err)
	}
	return &head, nil
}

// latestChain returns the chain number of the most recent namespace with this name.
func latestChain(tx kv.Tx, namespace string) (number uint64, err error) {
	for _, value := range tx.Bucket(bucketChainNumbers).Scan(kv.Range{Prefix: []byte(journal.ChainOf(namespace, ""))}) {
		number = max(number, positionOf(value))
	}
	if number == wholeChain {
		return 0, ErrNoJournal
	}
	return number, nil
}

// numberOf returns a chain's number, and assigns one if the chain is new.
func (w *writer) numberOf(name string) (uint64, error) {
	numbers := w.tx.Bucket(bucketChainNumbers)
	if name == journal.Whole {
		return wholeChain, nil
	} else if value := numbers.Get([]byte(name)); value != nil {
		return positionOf(value), nil
	}
	number, err := numbers.NextSequence()
	return number, errors.Join(err, numbers.Put([]byte(name), key(number)))
}

// open prepares a chain to be extended.
// It first verifies the stored head, since signing on top of an altered head would make the tampering look authentic.
func (w *writer) open(name string) (*chain, error) {
	if c := w.chains[name]; c != nil {
		return c, nil
	} else if w.key == nil {
		return nil, errors.New("there is no key to sign it with")
	}
	if name != journal.Whole {
		if _, err := w.open(journal.Whole); err != nil {
			return nil, err
		}
	}
	number, err := w.numberOf(name)
	if err != nil {
		return nil, err
	}
	c := &chain{number: number, name: name, tip: journal.Begin(name)}
	if c.signed, err = readHead(w.tx, number); err != nil {
		return nil, err
	}
	w.chains[name] = c
	change := &journal.KeyChange{To: journal.KeyOf(w.key.Public().(ed25519.PublicKey))}
	switch known := w.signer.known[number] == journal.Digest(w.tx.Bucket(bucketChains).Get(key(number))); {
	case c.signed == nil && name == journal.Whole:
		return c, errors.Join(w.note(c, journal.Note{Time: w.created, Began: true}), w.note(c, journal.Note{Time: w.now, Key: change}))
	case c.signed == nil:
		return c, nil
	case c.signed.Chain != name || c.signed.Interim || (!known && !c.signed.Signed()):
		return nil, fmt.Errorf("%w: the head of the chain %q is not as it was signed", ErrDamaged, name)
	}
	if c.tip, change.From = c.signed.Tip, c.signed.Key; change.From != change.To {
		return c, w.note(c, journal.Note{Time: w.now, Key: change})
	}
	return c, nil
}

// link stores an entry at the end of a chain.
func (w *writer) link(c *chain, body []byte) (uint64, error) {
	position, err := w.tx.Bucket(bucketJournal).NextSequence()
	if err != nil {
		return 0, err
	}
	if c.tip.Extend(position, journal.Digest(body)); c.name != journal.Whole {
		w.chains[journal.Whole].tip.Extend(position, c.tip.Link)
	}
	return position, w.putJournalValue(position, c.number, c.tip.Link, body)
}

func (w *writer) note(c *chain, note journal.Note) error {
	body, err := journal.Marshal(note)
	if err != nil {
		return err
	}
	if _, err := w.link(c, body); err != nil {
		return err
	}
	return w.takeNote(&note)
}

// takeNote applies a note: it indexes a gap, or drops the entries that a pruning lists.
func (w *writer) takeNote(note *journal.Note) error {
	switch {
	case note.Gap != nil:
		return w.indexGap(*note.Gap)
	case note.Pruned != nil:
		return w.drop(note.Pruned)
	}
	return nil
}

// sign signs the head of each chain that the commit extended, after adding an interim checkpoint if one is due.
func (w *writer) sign() error {
	if whole := w.chains[journal.Whole]; whole != nil && whole.signed != nil && whole.signed.Position/checkpointEvery < whole.tip.Position/checkpointEvery {
		if err := w.note(whole, journal.Note{Time: w.now, Checkpoint: journal.Checkpoint{Interim: true, Tip: whole.tip, Time: w.now}.Sign(w.key)}); err != nil {
			return err
		}
	}
	if len(w.signer.known) > maxKnownHeads {
		clear(w.signer.known)
	}
	for _, c := range w.chains {
		value, err := json.Marshal(journal.Checkpoint{Chain: c.name, Tip: c.tip, Time: w.now}.Sign(w.key))
		if err := errors.Join(err, w.tx.Bucket(bucketChains).Put(key(c.number), value)); err != nil {
			return err
		}
		w.signer.known[c.number] = journal.Digest(value)
	}
	return nil
}
