// Package fastjson reads JSON with version 2 of encoding/json, which is several times faster than version 1.
// It accepts what Kubernetes' own decoder does, and likewise matches names by their exact case.
package fastjson

import (
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	lenient  = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	verbatim = json.JoinOptions(lenient, jsontext.PreserveRawStrings(true))
	decoding = json.JoinOptions(lenient, json.WithUnmarshalers(json.UnmarshalFunc(unmarshalMicroTime)))
)

// unmarshalMicroTime stands in for the type's own method, which would take a quarter of the time that a record needs.
func unmarshalMicroTime(raw []byte, into *metav1.MicroTime) error {
	var read time.Time
	if err := read.UnmarshalJSON(raw); err != nil {
		return err
	}
	if into.Time = read; !read.IsZero() {
		into.Time = read.Local()
	}
	return nil
}

// Unmarshal decodes JSON into a Go type. That must have no field of type any, in which a large integer would be rounded.
func Unmarshal(raw []byte, into any) error { return json.Unmarshal(raw, into, decoding) }

// Valid reports whether raw is one JSON value.
func Valid(raw []byte) bool { return jsontext.Value(raw).IsValid(lenient) }

// AppendCompact appends one JSON value without its white space, and otherwise as it is spelled.
func AppendCompact(out, raw []byte) ([]byte, error) { return jsontext.AppendFormat(out, raw, verbatim) }

// NewDecoder returns a reader of tokens and values. It copies nothing from a [bytes.Buffer].
func NewDecoder(in io.Reader) *jsontext.Decoder { return jsontext.NewDecoder(in, lenient) }
