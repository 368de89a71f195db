package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"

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
			return nil, cannotRead(path, err)
		}
		defer file.Close()
		name, in = path, file
	}
	text, err := readText(name, in, maxInputBytes, "pass only the workloads")
	if err != nil {
		return nil, err
	} else if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty, as it is when kubectl fails or `set image` changes nothing; to judge what is there now, name the workload, as in deploy/web", name)
	}

	replies, err := workload.Decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not Kubernetes JSON or YAML (%w); %s", name, err, replyHint)
	}
	if len(replies) == 0 {
		return nil, fmt.Errorf("%s holds no Deployment, StatefulSet or DaemonSet; %s", name, replyHint)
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

func targetOf(w *workload.Workload) target {
	return target{kind: w.Kind, name: w.Name}
}
