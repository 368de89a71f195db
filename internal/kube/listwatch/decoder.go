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
type decoder[L layout] struct{}

func (decoder[L]) Decode(raw []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if event, isEvent := into.(*metav1.WatchEvent); isEvent {
		// Finding the object would take a pass, so the whole event stands in for it. client-go decodes that before it reads on.
		event.Object.Raw = raw
		return event, nil, readType(raw, &event.Type)
	}
	var event struct {
		Object *L `json:"object"`
	}
	if err := fastjson.Unmarshal(raw, &event); err != nil {
		return nil, nil, err
	} else if event.Object != nil {
		if content := (*event.Object).content(); content.Kind != "Status" {
			return objectOf(content), nil, nil
		}
	}
	status, err := readStatus(raw)
	return status, nil, err
}

// readType reads no further than an event's type, which the API server sends first.
func readType(raw []byte, into *string) error {
	in := fastjson.NewDecoder(bytes.NewBuffer(raw))
	for _, err := in.ReadToken(); err == nil && in.PeekKind() == '"'; err = in.SkipValue() {
		if name, _ := in.ReadToken(); name.Kind() == '"' && name.String() == "type" {
			value, err := in.ReadValue()
			return cmp.Or(err, fastjson.Unmarshal(value, into))
		}
	}
	return errors.New("a watch event has no type")
}

// readStatus reads an error, as a reply or in an event.
func readStatus(raw []byte) (runtime.Object, error) {
	var reply struct {
		metav1.Status
		InEvent *metav1.Status `json:"object"`
	}
	if err := fastjson.Unmarshal(raw, &reply); err != nil {
		return nil, err
	} else if status := cmp.Or(reply.InEvent, &reply.Status); status.Kind == "Status" {
		return status, nil
	}
	return nil, errors.New("it holds neither an object nor an error")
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
