package proxy

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// hookAnnotation marks the objects that Helm runs as hooks.
const hookAnnotation = "helm.sh/hook"

// release is what is needed of the record that Helm 3 and 4 keep of each revision.
type release struct {
	Manifest string `json:"manifest"`
	Info     struct {
		Description string `json:"description"`
	} `json:"info"`
	Hooks []struct {
		Name    string `json:"name"`
		Kind    string `json:"kind"`
		LastRun struct {
			Phase string `json:"phase"`
		} `json:"last_run"`
	} `json:"hooks"`

	// workloads is read only from the write that creates the release.
	workloads []*workload.Workload
}

func isReleaseName(c call) bool {
	return c.group == "" && (c.resource == "secrets" || c.resource == "configmaps") && strings.HasPrefix(c.name, "sh.helm.release.v1.")
}

// noteRelease records a write to a release, but only to one that this run created. Helm also writes to the release that it replaces.
func (o *observer) noteRelease(c call, body []byte) {
	own := c.method == http.MethodPost || o.writeLog.hasRelease(c.object)
	if own && c.method != http.MethodDelete {
		release, unreadable := readRelease(c, body)
		o.writeLog.storeRelease(c, release, unreadable)
	}
}

// readRelease reads a Secret or a ConfigMap, which hold it alike: JSON, in gzip, in base64.
func readRelease(c call, body []byte) (*release, error) {
	var secret corev1.Secret
	var configMap corev1.ConfigMap
	var err error
	if c.resource == "secrets" {
		err = decode(body, &secret)
	} else {
		err = decode(body, &configMap)
	}
	if err != nil {
		return nil, err
	}
	packed := string(secret.Data["release"]) + configMap.Data["release"]
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(unpacked)
	if err != nil {
		return nil, err
	}
	var r release
	if err := fastjson.Unmarshal(text, &r); err != nil {
		return nil, err
	}
	if c.method == http.MethodPost { // a later write leaves the manifest as it is
		r.workloads, err = workload.Decode(strings.NewReader(r.Manifest), verdict.BuiltinKinds)
	}
	return &r, err
}

func (r *release) isRollback() bool { return strings.HasPrefix(r.Info.Description, "Rollback to ") }

func (r *release) failedHooks() []string {
	var failed []string
	for _, hook := range r.Hooks {
		if hook.LastRun.Phase == "Failed" {
			failed = append(failed, strings.ToLower(hook.Kind)+"/"+hook.Name)
		}
	}
	return failed
}
