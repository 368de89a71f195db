package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rollstamp/rollstamp/internal/workload"
)

const (
	maxInputBytes = 64 << 20
	replyHint     = "pass the reply to the write, as in: kubectl apply -f web.yaml -o json | rollstamp wait -f -"
)

// readReplies returns the workloads in a file, or on standard input for "-".
func readReplies(path string, stdin io.Reader) ([]*workload.Workload, error) {
	name, in := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
		}
		defer file.Close()
		name, in = path, file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxInputBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	case len(text) > maxInputBytes:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; pass only the workloads", name, maxInputBytes>>20)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, fmt.Errorf("%s is empty, as it is when kubectl fails or `set image` changes nothing; to judge what is there now, name the workload, as in deploy/web", name)
	}

	replies, err := decodeWorkloads(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not Kubernetes JSON or YAML (%w); %s", name, err, replyHint)
	}
	if len(replies) == 0 {
		return nil, fmt.Errorf("%s holds no Deployment, StatefulSet or DaemonSet; %s", name, replyHint)
	}
	for _, w := range replies {
		if w.UID == "" {
			return nil, fmt.Errorf("%s in %s has no UID, so it never went through the API server; %s", targetOf(w), name, replyHint)
		}
		if w.ResourceVersion == "" {
			return nil, fmt.Errorf("%s in %s has no resource version, so it is a dry run's reply and nothing was written; write it without --dry-run", targetOf(w), name)
		}
		if w.Generation == 0 || w.Namespace == "" {
			return nil, fmt.Errorf("%s in %s lacks its generation or namespace, so it is not a whole reply; %s", targetOf(w), name, replyHint)
		}
	}
	return replies, nil
}

func targetOf(w *workload.Workload) target {
	return target{kind: w.Kind, name: w.Name}
}

func decodeWorkloads(text []byte) ([]*workload.Workload, error) {
	var found []*workload.Workload
	var collect func(runtime.Object) error
	collect = func(object runtime.Object) error {
		u := object.(runtime.Unstructured)
		if u.IsList() {
			return u.EachListItem(collect)
		}
		gvk := u.GetObjectKind().GroupVersionKind()
		if gvk.Group != appsv1.GroupName || workload.Kind(gvk.Kind).Resource().Resource == "" {
			return nil
		}
		raw, err := json.Marshal(u)
		if err != nil {
			return err
		}
		w, err := workload.Parse(workload.Kind(gvk.Kind), raw)
		found = append(found, w)
		return err
	}

	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(separate(text)), 4096)
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		object, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document.Raw)
		if err != nil {
			// The decoder's own error would quote the document, which may be a Secret.
			return nil, errors.New("it holds something other than an object with a kind")
		}
		if err := collect(object); err != nil {
			return nil, err
		}
	}
}

// separate puts a document marker between the YAML of two kubectl commands.
// Without one they read as a single object, and the first would go unjudged.
func separate(text []byte) []byte {
	var out []byte
	begun := false
	for line := range bytes.Lines(text) {
		switch {
		case bytes.HasPrefix(line, []byte("---")):
			begun = false
		case bytes.HasPrefix(line, []byte("apiVersion:")):
			if begun {
				out = append(out, "---\n"...)
			}
			begun = true
		}
		out = append(out, line...)
	}
	return out
}
