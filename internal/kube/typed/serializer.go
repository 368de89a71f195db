package typed

import (
	"bufio"
	"bytes"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

// omitting is a set of serializers whose decoder of protobuf first strips some kinds.
type omitting struct {
	runtime.NegotiatedSerializer
	kinds map[string]omitted
}

func (o omitting) SupportedMediaTypes() []runtime.SerializerInfo {
	all := slices.Clone(o.NegotiatedSerializer.SupportedMediaTypes())
	for i, info := range all {
		if info.MediaType == runtime.ContentTypeProtobuf {
			all[i].Serializer = stripping{info.Serializer, o.kinds}
			all[i].StreamSerializer = &runtime.StreamSerializerInfo{Serializer: eventDecoder{info.StreamSerializer.Serializer}, Framer: bufferedFramer{protobuf.LengthDelimitedFramer}}
		}
	}
	return all
}

type stripping struct {
	runtime.Serializer
	kinds map[string]omitted
}

// ProtobufPrefix begins an object in protobuf, and a [runtime.Unknown] follows.
const ProtobufPrefix = "k8s\x00"

// These are the numbers of fields in a [runtime.Unknown] and in its type, and in a [metav1.WatchEvent] and in its object.
const (
	unknownType, unknownObject, typeKind protowire.Number = 1, 2, 2
	eventType, eventObject, objectRaw    protowire.Number = 1, 2, 1
)

func (s stripping) Decode(raw []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if envelope, found := bytes.CutPrefix(raw, []byte(ProtobufPrefix)); found {
		kind := string(bytesIn(bytesIn(envelope, unknownType), typeKind))
		if fields, message := s.kinds[kind], bytesIn(envelope, unknownObject); kind == "Pod" && message != nil && into == nil {
			// The serializer would copy each pod of a watch once more.
			pod := &corev1.Pod{}
			return pod, nil, pod.Unmarshal(fields.strip(message))
		} else if fields != nil {
			raw = raw[:len(ProtobufPrefix)+len(omitted{unknownObject: fields}.strip(envelope))]
		}
	}
	return s.Serializer.Decode(raw, defaults, into)
}

// eventDecoder does not copy an event's object, which client-go decodes before it reads the next event.
type eventDecoder struct{ runtime.Serializer }

func (d eventDecoder) Decode(raw []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	event, isEvent := into.(*metav1.WatchEvent)
	if !isEvent {
		return d.Serializer.Decode(raw, defaults, into)
	}
	event.Type, event.Object.Raw = string(bytesIn(raw, eventType)), bytesIn(bytesIn(raw, eventObject), objectRaw)
	return event, nil, nil
}

// bytesIn returns one field of a message, or nil if it is missing or the message is malformed.
func bytesIn(message []byte, wanted protowire.Number) []byte {
	for {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		} else if number == wanted && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			return value
		}
		message = message[size:]
	}
}

// bufferedFramer reads many events at once. HTTP/2 would acknowledge each to the API server by itself.
type bufferedFramer struct{ runtime.Framer }

func (f bufferedFramer) NewFrameReader(body io.ReadCloser) io.ReadCloser {
	return f.Framer.NewFrameReader(struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(body, 64<<10), body})
}
