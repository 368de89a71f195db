package stamp

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// The signature is the JSON object's last member and covers the exact bytes
// before it, so checking it never depends on how JSON is encoded.
const (
	signatureOpen  = `,"signature":"`
	signatureClose = `"}`

	maxGroupBytes = 1 << 10
)

// ErrTooLarge means that no form of the stamp fits into the room that is left.
var ErrTooLarge = errors.New("the stamp does not fit")

var encoding = base64.RawURLEncoding

type envelope struct {
	Version int `json:"v"`
	Stamp
	Key string `json:"key"`
}

// Sign returns the annotation's value, bound to the workload as admitted.
// To keep both annotations within room bytes it gives up the trail, oldest
// first, then the images and the groups.
func Sign(key ed25519.PrivateKey, s Stamp, w *workload.Workload, room int) (string, error) {
	room = min(room, MaxSize) - len(v1.AnnotationID) - len(s.ID) - len(v1.AnnotationStamp) -
		len(signatureOpen) - encoding.EncodedLen(ed25519.SignatureSize) - len(signatureClose)
	s.Actor.Groups = FitGroups(s.Actor.Groups)
	keyName := keyID(key.Public().(ed25519.PublicKey))
	for {
		encoded, err := json.Marshal(envelope{Version: formatVersion, Stamp: s, Key: keyName})
		if err != nil {
			return "", err
		}
		payload := strings.TrimSuffix(string(encoded), "}")
		switch {
		case len(payload) <= room:
			signature := ed25519.Sign(key, message(w, w.Name, s.Generation, payload))
			return payload + signatureOpen + encoding.EncodeToString(signature) + signatureClose, nil
		case len(s.Trail) > 0:
			s.Trail = s.Trail[1:]
		case len(s.Images) > 0:
			s.Images = nil
		case len(s.Actor.Groups) > 0:
			s.Actor.Groups = nil
		default:
			return "", ErrTooLarge
		}
	}
}

// Verify returns the workload's stamp, if one of the keys signed it for this very workload.
func Verify(keys []ed25519.PublicKey, w *workload.Workload) (*Stamp, error) {
	if w.Stamp == "" {
		return nil, errors.New("there is no stamp")
	}
	cut := strings.LastIndex(w.Stamp, signatureOpen)
	if len(w.Stamp) > MaxSize || cut < 0 || !strings.HasSuffix(w.Stamp, signatureClose) {
		return nil, errors.New("the stamp is malformed")
	}
	payload := w.Stamp[:cut]
	signature, err := encoding.DecodeString(strings.TrimSuffix(w.Stamp[cut+len(signatureOpen):], signatureClose))
	if err != nil {
		return nil, fmt.Errorf("the stamp's signature is malformed: %w", err)
	}
	var e envelope
	if err := fastjson.Unmarshal([]byte(payload+"}"), &e); err != nil {
		return nil, fmt.Errorf("the stamp is malformed: %w", err)
	}
	signer := slices.IndexFunc(keys, func(key ed25519.PublicKey) bool { return keyID(key) == e.Key })
	signedAs := func(name string) bool {
		return ed25519.Verify(keys[signer], message(w, name, e.Generation, payload), signature)
	}
	switch {
	case e.Version != formatVersion:
		return nil, fmt.Errorf("the stamp has format %d, and this version reads %d", e.Version, formatVersion)
	case signer < 0:
		return nil, errors.New("the stamp was signed with another key")
	case !signedAs(w.Name) && (w.GenerateName == "" || !signedAs("")):
		return nil, errors.New("the stamp's signature does not hold for this workload")
	case e.ID != w.ID:
		return nil, errors.New("the ID annotation does not match the stamp")
	}
	return &e.Stamp, nil
}

// message returns the bytes that are signed. At admission, a create has no UID yet, and may have only a generateName.
func message(w *workload.Workload, name string, generation int64, payload string) []byte {
	var oldUID types.UID
	if generation > 1 {
		oldUID = w.UID
	}
	if name == "" {
		name = w.GenerateName + "*"
	}
	// The group is empty for apps, whose kinds are signed by their name alone.
	kind := schema.GroupKind{Group: workload.GroupOf(w.Kind), Kind: w.Kind.String()}
	return fmt.Appendf(nil, "%s\n%s\n%s\n%s\n%s\n%d\n%s",
		v1.AnnotationStamp, kind, w.Namespace, name, oldUID, generation-1, payload)
}

func keyID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return encoding.EncodeToString(sum[:6])
}

// FitGroups returns as many of an actor's groups as fit in maxGroupBytes.
func FitGroups(groups []string) []string {
	size := 0
	for i, group := range groups {
		if size += len(group) + len(`"",`); size > maxGroupBytes {
			return groups[:i]
		}
	}
	return groups
}
