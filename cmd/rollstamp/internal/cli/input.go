package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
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
			return nil, cannotRead(path, err)
		}
		defer file.Close()
		name, in = path, file
	}
	replies, err := decodeReplies(name, in)
	if err != nil {
		return nil, err
	}
	if len(replies) == 0 {
		return nil, fmt.Errorf("%s holds no %s; %s", name, verdict.KindNames(), replyHint)
	}
	for _, w := range replies {
		if !workload.ValidName(w.Name) {
			return nil, fmt.Errorf("a %s in %s is named %q, which none can be; %s", w.Kind, name, w.Name, replyHint)
		}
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

func decodeReplies(name string, in io.Reader) ([]*workload.Workload, error) {
	text := &measuredText{Reader: io.LimitReader(decodeText(in), maxInputBytes+1)}
	var replies []*workload.Workload
	var malformed error
	if !exceedsLimit(in) {
		replies, malformed = workload.Decode(text, verdict.Kinds)
	}
	// Input that is cut off at the limit is malformed too, and the limit is the better reason.
	_, _ = io.Copy(io.Discard, text) // it keeps its own error
	switch {
	case text.err != nil:
		return nil, cannotRead(name, text.err)
	case text.size > maxInputBytes:
		return nil, errTooLarge(name, maxInputBytes, "pass only the workloads")
	case !text.hasContent:
		return nil, fmt.Errorf("%s is empty, as it is when kubectl fails or `set image` changes nothing; to judge what is there now, name the workload, as in deploy/web", name)
	case malformed != nil:
		return nil, fmt.Errorf("%s is not Kubernetes JSON or YAML (%w); %s", name, malformed, replyHint)
	}
	return replies, nil
}

// exceedsLimit measures a file first, so that it is refused without the wait for parsing it.
func exceedsLimit(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	// Read from the start, a pipe gives an error and loses nothing.
	size, _ := io.Copy(io.Discard, io.LimitReader(decodeText(io.NewSectionReader(file, 0, math.MaxInt64)), maxInputBytes+1))
	return size > maxInputBytes
}

// measuredText notes what has been read through it.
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

func targetOf(w *workload.Workload) target {
	return target{kind: w.Kind, name: w.Name}
}
