package workload

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

var (
	// errNoObject quotes nothing of the document, which may be a Secret.
	errNoObject = errors.New("it holds something other than an object with a kind")
	startsJSON  = lazyregexp.New(`^\s*\{\s*"`)
)

// Decode returns the workloads among JSON or YAML objects, which may come as lists, documents or one after another.
// It reads a list piece by piece, and keeps nothing of other objects. A custom resource with a spec is returned as [Unresolved].
func Decode(in io.Reader, kinds []Kind) ([]*Workload, error) {
	var found []*Workload
	for text := bufio.NewReader(in); ; {
		start, err := text.Peek(256)
		if len(start) == 0 && errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		d := document{kinds: kinds}
		isJSON := startsJSON().Match(start)
		if isJSON {
			read := &jsonReader{text: text}
			// Hand-edited JSON, with a comment or a trailing comma, is still valid YAML.
			if err = d.readJSON(read); errors.As(err, new(*json.SyntaxError)) && len(read.kept) <= maxEditedBytes {
				d, isJSON, text = document{kinds: kinds}, false, bufio.NewReader(io.MultiReader(bytes.NewReader(read.kept), text))
			}
		}
		if !isJSON {
			err = readYAML(text, func(piece []byte) error { return d.readJSON(bytes.NewReader(piece)) })
		}
		if err != nil {
			return nil, err
		}
		workloads, err := d.workloads()
		if err != nil {
			return nil, err
		}
		found = append(found, workloads...)
	}
}

// maxEditedBytes is how far into a document it may turn out not to be JSON.
const maxEditedBytes = 128 << 10

// jsonReader ends each read at a closing brace, so that a JSON decoder takes nothing of the next document.
type jsonReader struct {
	text *bufio.Reader
	// kept is what has been read, up to a little more than maxEditedBytes.
	kept []byte
}

func (r *jsonReader) Read(into []byte) (int, error) {
	if _, err := r.text.Peek(1); err != nil {
		return 0, err
	}
	ahead, _ := r.text.Peek(min(len(into), r.text.Buffered()))
	if i := bytes.IndexByte(ahead, '}'); i >= 0 {
		ahead = ahead[:i+1]
	}
	if len(r.kept) <= maxEditedBytes {
		r.kept = append(r.kept, ahead...)
	}
	return r.text.Read(into[:len(ahead)])
}

// document is as much of an object, or of a list of them, as is needed to find workloads.
type document struct {
	metav1.TypeMeta
	kinds          []Kind
	fields         map[string]json.RawMessage
	exists, isList bool
	found          []*Workload
	// untyped are items that take their kind from the list, which may name it only after them.
	untyped []*document
}

// readJSON adds one JSON value to the document. A large list can come as several, each with some of its items.
func (d *document) readJSON(in io.Reader) error {
	decoder := json.NewDecoder(in)
	if first, err := decoder.Token(); err != nil || first == nil {
		return err
	} else if first != json.Delim('{') {
		return errNoObject
	}
	d.exists, d.fields = true, map[string]json.RawMessage{}
	for decoder.More() {
		key, err := decoder.Token()
		if err == nil {
			err = d.readField(decoder, key.(string))
		}
		if err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

func (d *document) readField(decoder *json.Decoder, key string) error {
	if key == "items" {
		return d.readItems(decoder)
	}
	var value json.RawMessage
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	d.fields[key] = value
	if name := map[string]*string{"apiVersion": &d.APIVersion, "kind": &d.Kind}[key]; name != nil && kjson.Unmarshal(value, name) != nil {
		return errNoObject
	}
	return nil
}

func (d *document) readItems(decoder *json.Decoder) error {
	if first, err := decoder.Token(); err != nil || first == nil {
		return err
	} else if first != json.Delim('[') {
		return errNoObject
	}
	for d.isList = true; decoder.More(); {
		var raw json.RawMessage
		item := &document{kinds: d.kinds}
		if err := decoder.Decode(&raw); err != nil {
			return err
		} else if err := item.readJSON(bytes.NewReader(raw)); err != nil {
			return err
		}
		if err := d.addItem(item); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

func (d *document) addItem(item *document) error {
	if item.TypeMeta == (metav1.TypeMeta{}) {
		// If the list cannot hold workloads, keep only one untyped item. That is enough to check later that the items get a kind.
		if d.APIVersion == "" || d.inWorkloadGroup() || len(d.untyped) == 0 {
			d.untyped = append(d.untyped, item)
		}
		return nil
	}
	workloads, err := item.workloads()
	d.found = append(d.found, workloads...)
	return err
}

// inWorkloadGroup reports whether the document's API group is that of some kind of workload.
func (d *document) inWorkloadGroup() bool {
	return slices.ContainsFunc(d.kinds, func(kind Kind) bool { return strings.EqualFold(d.GroupVersionKind().Group, kind.Resource().Group) })
}

func (d *document) isRevision() bool {
	resource, _ := meta.UnsafeGuessKindToResource(d.GroupVersionKind())
	return slices.ContainsFunc(d.kinds, func(kind Kind) bool { return kind.RevisionResource().Resource == resource.Resource })
}

func (d *document) workloads() ([]*Workload, error) {
	switch {
	case !d.exists:
		return nil, nil
	case d.Kind == "":
		return nil, errNoObject
	case d.isList:
		for _, item := range d.untyped {
			item.APIVersion, item.Kind = d.APIVersion, strings.TrimSuffix(d.Kind, "List")
			workloads, err := item.workloads()
			if err != nil {
				return nil, err
			}
			d.found = append(d.found, workloads...)
		}
		return d.found, nil
	case strings.HasSuffix(d.Kind, "List"):
		return nil, nil
	}
	var kind Kind
	gvk := d.GroupVersionKind()
	switch i := slices.IndexFunc(d.kinds, func(kind Kind) bool {
		return kind.String() == d.Kind && strings.EqualFold(gvk.Group, kind.Resource().Group)
	}); {
	case i >= 0:
		kind = d.kinds[i]
	case IsCustomGroup(gvk.Group) && d.fields["spec"] != nil:
		kind = Unresolved{At: gvk.GroupVersion().WithResource(""), Name: d.Kind}
	case !d.inWorkloadGroup() || d.isRevision():
		return nil, nil
	default:
		// Skipping a misspelt kind would silently leave that workload unjudged.
		return nil, fmt.Errorf("%s has no kind %q", gvk.Group, d.Kind)
	}
	var object unstructured.Unstructured
	raw, err := json.Marshal(d.fields)
	if err := cmp.Or(err, kjson.Unmarshal(raw, &object.Object)); err != nil {
		return nil, err
	}
	w, err := ParseObject(kind, &object)
	return []*Workload{w}, err
}
