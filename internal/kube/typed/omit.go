package typed

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

// PodsWithout is [Client.Pods] for all namespaces. From a reply in protobuf it drops some fields before they are decoded, which is most of the work of a large list.
// A field is named by its path in JSON, such as spec.containers.env.
func PodsWithout(config *rest.Config, fields []string) (Resource[corev1.Pod, corev1.PodList], error) {
	pod, list := omitted{}, omitted{}
	for _, field := range fields {
		pod.add(reflect.TypeFor[corev1.Pod](), strings.Split(field, "."))
		list.add(reflect.TypeFor[corev1.PodList](), strings.Split("items."+field, "."))
	}
	c, err := newClient(config, omitting{NegotiatedSerializer: codecs(), kinds: map[string]omitted{"Pod": pod, "PodList": list}})
	if err != nil {
		return Resource[corev1.Pod, corev1.PodList]{}, err
	}
	return c.Pods(""), nil
}

// omitted has the numbers of a message's fields that are dropped, with nil, and of those that contain such fields.
type omitted map[protowire.Number]omitted

// add panics if the type has no such path.
func (o omitted) add(message reflect.Type, path []string) {
	for message.Kind() != reflect.Struct {
		message = message.Elem()
	}
	fields := reflect.VisibleFields(message)
	field := fields[slices.IndexFunc(fields, func(f reflect.StructField) bool {
		return len(f.Index) == 1 && strings.Split(f.Tag.Get("json"), ",")[0] == path[0]
	})]
	tagged, _ := strconv.ParseInt(strings.Split(field.Tag.Get("protobuf"), ",")[1], 10, 32) // the tag is generated
	number := protowire.Number(tagged)
	if len(path) == 1 {
		o[number] = nil
		return
	} else if o[number] == nil {
		o[number] = omitted{}
	}
	o[number].add(field.Type, path[1:])
}

// strip shortens a message in place. It leaves what is malformed for the decoder to report.
func (o omitted) strip(message []byte) []byte {
	kept := message[:0]
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(kept, message...)
		}
		field := message[:size]
		message = message[size:]
		switch inner, listed := o[number]; {
		case !listed || kind != protowire.BytesType:
			kept = append(kept, field...)
		case inner != nil:
			value := inner.strip(bytesIn(field, number))
			kept = protowire.AppendBytes(protowire.AppendTag(kept, number, kind), value)
		}
	}
	return kept
}
