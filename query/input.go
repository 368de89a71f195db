package query

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	maxInputBytes = 64 << 20
	replyHint     = "pass the reply to the write, as in: kubectl apply -f web.yaml -o json | rollstamp wait -f -"
)

// ReplyOf returns a target for the rollout that a write belongs to, even if others have written to the workload since.
// The reply is what the API server returned for the write, such as the *appsv1.Deployment from an Update.
// The kind is as in a manifest, such as Deployment or Job. The reply for a custom resource must have its apiVersion.
func ReplyOf(kind string, reply runtime.Object) (Target, error) {
	known := verdict.BuiltinKinds.Parse(kind)
	raw, err := json.Marshal(reply)
	if err != nil {
		return Target{}, err
	}
	var typed metav1.TypeMeta
	if json.Unmarshal(raw, &typed) == nil && workload.IsCustomGroup(typed.GroupVersionKind().Group) {
		known = workload.Unresolved{At: typed.GroupVersionKind().GroupVersion().WithResource(""), Name: kind}
	} else if known == nil {
		return Target{}, fmt.Errorf("%q is not a kind that Rollstamp records", kind)
	}
	w, err := workload.Parse(known, raw)
	if err != nil {
		return Target{}, err
	}
	return replyTarget("the reply", w)
}

// ReadReplies is [ReplyOf] for each workload in a command's output, such as that of `kubectl apply -o json`.
// It reads up to 64 MiB of JSON or YAML, and skips Kubernetes' other kinds. A custom resource is skipped later, by a client whose cluster does not judge it.
// Errors refer to the input as name.
func ReadReplies(name string, in io.Reader) ([]Target, error) {
	replies, err := decodeReplies(name, in)
	if err != nil {
		return nil, err
	}
	if len(replies) == 0 {
		return nil, fmt.Errorf("%s holds no %s; %s", name, verdict.BuiltinKinds, replyHint)
	}
	targets := make([]Target, len(replies))
	for i, w := range replies {
		if targets[i], err = replyTarget(name, w); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

func replyTarget(name string, w *workload.Workload) (Target, error) {
	t := targetOf(w)
	switch _, unresolved := w.Kind.(workload.Unresolved); {
	case unresolved:
		// It is checked once it is known to be a workload.
	case !workload.ValidName(w.Name):
		return Target{}, fmt.Errorf("a %s in %s is named %q, which none can be; %s", w.Kind, name, w.Name, replyHint)
	case w.UID == "":
		return Target{}, fmt.Errorf("%s in %s has no UID, so it never went through the API server; %s", t, name, replyHint)
	case w.ResourceVersion == "":
		return Target{}, fmt.Errorf("%s in %s has no resource version, so it is a dry run's reply and nothing was written; write it without --dry-run", t, name)
	case w.Generation == 0 || w.Namespace == "":
		return Target{}, fmt.Errorf("%s in %s lacks its generation or namespace, so it is not a whole reply; %s", t, name, replyHint)
	}
	t.reply, t.input = w, name
	return t, nil
}

func decodeReplies(name string, in io.Reader) ([]*workload.Workload, error) {
	text := &measuredText{Reader: io.LimitReader(files.DecodeText(in), maxInputBytes+1)}
	var replies []*workload.Workload
	var malformed error
	if !exceedsLimit(in) {
		replies, malformed = workload.Decode(text, verdict.BuiltinKinds)
	}
	// Input that is cut off at the limit is malformed too, and the limit is the better reason.
	_, _ = io.Copy(io.Discard, text) // text records the error
	switch {
	case text.err != nil:
		return nil, files.CannotRead(name, text.err)
	case text.size > maxInputBytes:
		return nil, files.TooLarge(name, maxInputBytes, "pass only the workloads")
	case !text.hasContent:
		return nil, fmt.Errorf("%s is empty, as it is when kubectl fails or `set image` changes nothing; to judge what is there now, name the workload, as in deploy/web", name)
	case malformed != nil:
		return nil, fmt.Errorf("%s is not Kubernetes JSON or YAML (%w); %s", name, malformed, replyHint)
	}
	return replies, nil
}

// exceedsLimit reports whether the input is a file that is too large, so that it can be refused without being parsed.
func exceedsLimit(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	// A section reader uses ReadAt, which fails on a pipe without consuming any input.
	size, _ := io.Copy(io.Discard, io.LimitReader(files.DecodeText(io.NewSectionReader(file, 0, math.MaxInt64)), maxInputBytes+1))
	return size > maxInputBytes
}

// measuredText is a reader that records the size of its input, whether that was all white space, and the first error.
type measuredText struct {
	io.Reader
	size       int
	hasContent bool
	err        error
}

func (t *measuredText) Read(into []byte) (int, error) {
	n, err := t.Reader.Read(into)
	t.size, t.hasContent = t.size+n, t.hasContent || len(bytes.TrimSpace(into[:n])) > 0
	if !errors.Is(err, io.EOF) {
		t.err = cmp.Or(t.err, err)
	}
	return n, err
}

func targetOf(w *workload.Workload) Target {
	return Target{Kind: w.Kind.String(), Group: workload.GroupOf(w.Kind), Name: w.Name}
}
