package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollstamp/rollstamp/internal/fastjson"
)

// tree is a JSON value. It is untyped on purpose: a field that is newer than our Go types must still count as a change.
// It points into the JSON that it was read from, since maps and strings would be most of the work of a list of ReplicaSets.
// Its zero value is null.
type tree struct {
	// name is set for a member of an object.
	name []byte
	// kind is '{', '[', '"', '0', 't' or 'f'.
	kind jsontext.Kind
	// text is a scalar as [json.Marshal] spells it, except that a number stays as it was spelled.
	text []byte
	// children are a list's items, or an object's members in the order of their names.
	children []tree
}

func (t tree) isNull() bool   { return t.kind == 0 }
func (t tree) isObject() bool { return t.kind == '{' }
func (t tree) isList() bool   { return t.kind == '[' }

func (t tree) find(name string) int {
	if !t.isObject() {
		return -1
	}
	return slices.IndexFunc(t.children, func(member tree) bool { return string(member.name) == name })
}

// at returns the value at a path, which is null if there is none.
func (t tree) at(path ...string) tree {
	for _, name := range path {
		i := t.find(name)
		if i < 0 {
			return tree{}
		}
		t = t.children[i]
	}
	return t
}

// objectAt is like at, but null in place of anything other than an object.
func (t tree) objectAt(path ...string) tree {
	if t = t.at(path...); t.isObject() {
		return t
	}
	return tree{}
}

// with returns a copy of an object in which a member that it has is replaced or, by null, removed.
func (t tree) with(name string, value tree) tree {
	i := t.find(name)
	if i < 0 {
		return t
	}
	value.name, t.children = t.children[i].name, slices.Clone(t.children)
	if t.children[i] = value; value.isNull() {
		t.children = slices.Delete(t.children, i, i+1)
	}
	return t
}

// asString is empty for any other kind.
func (t tree) asString() string {
	if t.kind != '"' {
		return ""
	}
	return string(unquote(t.text))
}

func (t tree) equal(other tree) bool {
	return t.kind == other.kind && bytes.Equal(t.text, other.text) &&
		slices.EqualFunc(t.children, other.children, func(a, b tree) bool { return bytes.Equal(a.name, b.name) && a.equal(b) })
}

// appendJSON appends exactly the bytes that [json.Marshal] gives for the same value in maps, since digests of those are stored.
func (t tree) appendJSON(out []byte) []byte {
	if t.isNull() {
		return append(out, "null"...)
	} else if t.text != nil {
		return append(out, t.text...)
	}
	out = append(out, byte(t.kind))
	for i := range t.children {
		if i > 0 {
			out = append(out, ',')
		}
		if t.isObject() {
			out = append(appendQuoted(out, t.children[i].name), ':')
		}
		out = t.children[i].appendJSON(out)
	}
	if t.isObject() {
		return append(out, '}')
	}
	return append(out, ']')
}

// treeDecoder uses its memory again once it is released.
type treeDecoder struct {
	raw []byte
	in  *jsontext.Decoder
	// open has the children of the objects and lists that are being read, and closed those of the others.
	open, closed []tree
}

var treeDecoders = sync.Pool{New: func() any { return new(treeDecoder) }}

// release ends the use of every tree that it has decoded, and returns it to treeDecoders.
func (d *treeDecoder) release() {
	clear(d.closed)
	*d = treeDecoder{open: d.open[:0], closed: d.closed[:0]}
	treeDecoders.Put(d)
}

// decode reads an object, or null.
func (d *treeDecoder) decode(raw []byte) (tree, error) {
	d.raw, d.in = raw, fastjson.NewDecoder(bytes.NewBuffer(raw))
	t, err := d.decodeValue()
	if err == nil && !t.isNull() && !t.isObject() {
		err = errors.New("it is no object")
	}
	return t, err
}

func (d *treeDecoder) decodeValue() (t tree, err error) {
	if t.kind = d.in.PeekKind(); t.isObject() || t.isList() {
		t.children, err = d.decodeChildren(t.isObject())
		return t, err
	}
	if t.text, err = d.readScalar(); err != nil || t.kind == 'n' {
		return tree{}, err
	}
	if t.kind == '"' && !isPlain(t.text[1:len(t.text)-1]) {
		t.text = appendQuoted(nil, unquote(t.text))
	}
	return t, nil
}

func (d *treeDecoder) decodeChildren(named bool) (_ []tree, err error) {
	first := len(d.open)
	_, err = d.in.ReadToken()
	for err == nil && d.in.PeekKind() != '}' && d.in.PeekKind() != ']' {
		var name []byte
		if named {
			if name, err = d.readScalar(); err != nil {
				break
			}
			name = unquote(name)
		}
		var child tree
		child, err = d.decodeValue()
		child.name = name
		d.open = append(d.open, child)
	}
	if err == nil {
		_, err = d.in.ReadToken()
	}
	children := d.open[first:]
	if named {
		// Of two members with one name, the later counts.
		slices.Reverse(children)
		slices.SortStableFunc(children, func(a, b tree) int { return bytes.Compare(a.name, b.name) })
		children = slices.CompactFunc(children, func(a, b tree) bool { return bytes.Equal(a.name, b.name) })
	}
	d.closed = append(d.closed, children...)
	d.open = slices.Delete(d.open, first, len(d.open))
	return slices.Clip(d.closed[len(d.closed)-len(children):]), err
}

// readScalar returns a part of raw. What the decoder itself returns lasts only until its next read.
func (d *treeDecoder) readScalar() ([]byte, error) {
	value, err := d.in.ReadValue()
	end := int(d.in.InputOffset())
	return d.raw[end-len(value) : end], err
}

// unescaped marks the bytes that [json.Marshal] always leaves as they are.
var unescaped = func() (set [256]bool) {
	for c := ' '; c <= '~'; c++ {
		set[c] = !bytes.ContainsRune([]byte(`"\<>&`), c)
	}
	return set
}()

func isPlain(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return !unescaped[c] })
}

func appendQuoted(out, text []byte) []byte {
	if isPlain(text) {
		return append(append(append(out, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(string(text)) // a string always encodes
	return append(out, quoted...)
}

func unquote(quoted []byte) []byte {
	if text := quoted[1 : len(quoted)-1]; isPlain(text) {
		return text
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // it replaces invalid UTF-8, and the decoder has refused any other fault
	return text
}

func stringTree(text string) tree { return tree{kind: '"', text: appendQuoted(nil, []byte(text))} }
