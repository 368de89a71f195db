package listwatch

import (
	"bufio"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollstamp/rollstamp/internal/fastjson"
)

// decoder implements [runtime.Decoder] for a watch's events, the objects in them, and errors.
type decoder struct{}

func (decoder) Decode(raw []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if event, isEvent := into.(*metav1.WatchEvent); isEvent {
		return event, nil, fastjson.Unmarshal(raw, event)
	}
	object, err := readObject(raw)
	if err != nil {
		return nil, nil, err
	} else if object.Content.Kind == "Status" {
		status := &metav1.Status{}
		return status, nil, fastjson.Unmarshal(raw, status)
	}
	return object, nil, nil
}

// framer implements [runtime.Framer]. Kubernetes' own takes longer to find the end of an event than decoder takes to read it.
type framer struct{}

func (framer) NewFrameWriter(w io.Writer) io.Writer { return w }

func (framer) NewFrameReader(body io.ReadCloser) io.ReadCloser {
	return &frameReader{Closer: body, values: fastjson.NewDecoder(bufio.NewReaderSize(body, 64<<10))}
}

type frameReader struct {
	io.Closer
	values *jsontext.Decoder
	// rest is the part of a value that the last buffer had no room for.
	rest []byte
}

// Read returns one value, or a part of it with [io.ErrShortBuffer].
func (f *frameReader) Read(into []byte) (n int, err error) {
	if len(f.rest) == 0 {
		if f.rest, err = f.values.ReadValue(); err != nil {
			// A watch resumes after a broken connection, but does not look for this error inside another.
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = io.ErrUnexpectedEOF
			}
			return 0, err
		}
	}
	n = copy(into, f.rest)
	if f.rest = f.rest[n:]; len(f.rest) > 0 {
		return n, io.ErrShortBuffer
	}
	return n, nil
}
