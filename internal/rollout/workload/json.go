package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollstamp/rollstamp/internal/fastjson"
)

// Field returns the JSON at a path in the object, which is null if there is none.
func (object *Object) Field(path ...string) ([]byte, error) {
	raw := object.raw
	if path[0] == "spec" {
		raw, path = object.Spec, path[1:]
	}
	for _, name := range path {
		var members map[string]jsontext.Value
		if len(raw) > 0 {
			if err := fastjson.Unmarshal(raw, &members); err != nil {
				return nil, err
			}
		}
		raw = members[name]
	}
	if len(raw) == 0 {
		return []byte("null"), nil
	}
	return raw, nil
}

// treeDecoder uses its maps again once it is released. They would be most of the garbage from a list of ReplicaSets.
type treeDecoder struct {
	maps []map[string]any
	used int
}

var treeDecoders = sync.Pool{New: func() any { return new(treeDecoder) }}

func (d *treeDecoder) newMap() map[string]any {
	if d.used == len(d.maps) {
		d.maps = append(d.maps, map[string]any{})
	}
	d.used++
	return d.maps[d.used-1]
}

// release empties every tree that it has decoded, and returns it to treeDecoders.
func (d *treeDecoder) release() {
	for _, used := range d.maps[:d.used] {
		clear(used)
	}
	d.used = 0
	treeDecoders.Put(d)
}

// decode keeps each number as it is spelled.
func (d *treeDecoder) decode(raw []byte) (tree, error) {
	value, err := d.decodeValue(fastjson.NewDecoder(bytes.NewBuffer(raw)))
	object, isObject := value.(map[string]any)
	if err == nil && value != nil && !isObject {
		err = errors.New("it is no object")
	}
	return object, err
}

func (d *treeDecoder) decodeValue(in *jsontext.Decoder) (any, error) {
	token, err := in.ReadToken()
	switch token.Kind() {
	case '{':
		object := d.newMap()
		for err == nil && in.PeekKind() != '}' {
			if token, err = in.ReadToken(); err == nil {
				name := token.String()
				object[name], err = d.decodeValue(in)
			}
		}
		return object, readEnd(in, err)
	case '[':
		list := []any{}
		for err == nil && in.PeekKind() != ']' {
			var item any
			item, err = d.decodeValue(in)
			list = append(list, item)
		}
		return list, readEnd(in, err)
	case '"':
		return token.String(), nil
	case '0':
		return json.Number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, err
}

func readEnd(d *jsontext.Decoder, err error) error {
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// appendValue appends exactly the bytes of [json.Marshal], since digests of those are stored.
func appendValue(out []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		if value == nil {
			break
		}
		names := slices.AppendSeq(make([]string, 0, 16), maps.Keys(value))
		slices.Sort(names)
		out = append(out, '{')
		for i, name := range names {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendValue(append(appendString(out, name), ':'), value[name])
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for i, item := range value {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendValue(out, item)
		}
		return append(out, ']')
	case string:
		return appendString(out, value)
	case json.Number:
		return append(out, value...)
	case bool:
		return strconv.AppendBool(out, value)
	}
	return append(out, "null"...)
}

// unescaped marks the bytes that [json.Marshal] always leaves as they are.
var unescaped = func() (set [256]bool) {
	for c := ' '; c <= '~'; c++ {
		set[c] = !bytes.ContainsRune([]byte(`"\<>&`), c)
	}
	return set
}()

func appendString(out []byte, text string) []byte {
	for i := range len(text) {
		if !unescaped[text[i]] {
			quoted, _ := json.Marshal(text) // a string always encodes
			return append(out, quoted...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}
