package listwatch

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollstamp/rollstamp/internal/fastjson"
)

// decoder implements [runtime.Decoder] for a watch's events, the objects in them, and errors.
// Kubernetes' own passes over an object's JSON several times, and this one once.
type decoder[S shape] struct{}

func (decoder[S]) Decode(raw []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if event, isEvent := into.(*metav1.WatchEvent); isEvent {
		return event, nil, readEvent(raw, event)
	}
	var read S
	if err := fastjson.UnmarshalFirst(raw, &read); err != nil {
		return nil, nil, err
	}
	object := objectOf(read.content())
	if object.Content.Kind == "Status" {
		status := &metav1.Status{}
		return status, nil, fastjson.UnmarshalFirst(raw, status)
	}
	return object, nil, nil
}

// readEvent finds where the object begins, and leaves its end for the object's decoder to find.
// It copies nothing, since client-go decodes the object before it reads the next event.
func readEvent(raw []byte, event *metav1.WatchEvent) error {
	in := fastjson.NewDecoder(bytes.NewBuffer(raw))
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	for event.Type == "" || event.Object.Raw == nil {
		token, err := in.ReadToken()
		if err != nil || token.Kind() != '"' {
			return errors.New("a watch event lacks its type or its object")
		}
		name := token.String()
		if name == "object" {
			if event.Object.Raw = bytes.TrimLeft(raw[in.InputOffset():], ": \t"); event.Type != "" {
				break
			}
		}
		value, err := in.ReadValue()
		if err == nil && name == "type" {
			err = fastjson.Unmarshal(value, &event.Type)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// framer implements [runtime.Framer]. The API server sends each event as one line.
type framer struct{}

func (framer) NewFrameWriter(w io.Writer) io.Writer { return w }

func (framer) NewFrameReader(body io.ReadCloser) io.ReadCloser {
	lines := bufio.NewScanner(body)
	lines.Buffer(make([]byte, 64<<10), math.MaxInt)
	// What a broken connection leaves of a line is no event.
	lines.Split(func(text []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(text, false) })
	return &frameReader{Closer: body, lines: lines}
}

type frameReader struct {
	io.Closer
	lines *bufio.Scanner
	// rest is the part of a line that the last buffer had no room for.
	rest []byte
}

// Read returns one line, or a part of it with [io.ErrShortBuffer].
func (f *frameReader) Read(into []byte) (int, error) {
	for len(f.rest) == 0 {
		if !f.lines.Scan() {
			return 0, cmp.Or(f.lines.Err(), io.EOF)
		}
		f.rest = f.lines.Bytes()
	}
	n := copy(into, f.rest)
	if f.rest = f.rest[n:]; len(f.rest) > 0 {
		return n, io.ErrShortBuffer
	}
	return n, nil
}
