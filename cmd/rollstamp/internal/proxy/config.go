package proxy

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/configs"
)

// configKind is empty unless a call is about a ConfigMap or a Secret that pods may use.
func (c call) configKind() configs.Kind {
	if c.group != "" || isReleaseName(c) {
		return ""
	}
	return map[string]configs.Kind{"configmaps": configs.ConfigMap, "secrets": configs.Secret}[c.resource]
}

// configData is what is kept of a ConfigMap or a Secret while the command runs. Digests stand for the values.
type configData struct {
	digests   map[string][sha256.Size]byte
	immutable bool
}

// readConfig returns nil if the body is not the whole object, but a table or its metadata.
func readConfig(kind configs.Kind, body []byte) *configData {
	var configMap corev1.ConfigMap
	var secret corev1.Secret
	var err error
	if kind == configs.Secret {
		err = decode(body, &secret)
	} else {
		err = decode(body, &configMap)
	}
	if err != nil || kindOf(body) != string(kind) {
		return nil
	}
	data := &configData{digests: map[string][sha256.Size]byte{}, immutable: ptr.Deref(secret.Immutable, false) || ptr.Deref(configMap.Immutable, false)}
	for key, value := range configMap.Data {
		data.digests[key] = sha256.Sum256([]byte(value))
	}
	for _, values := range []map[string][]byte{configMap.BinaryData, secret.Data} {
		for key, value := range values {
			data.digests[key] = sha256.Sum256(value)
		}
	}
	return data
}

// digest stands for all the data. It is empty for nil.
func (d *configData) digest() string {
	if d == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, d.digests))) // fmt sorts a map
}

// changedKeys returns the keys that differ, which is never nil.
func (d *configData) changedKeys(before *configData) []string {
	keys := []string{}
	for key, digest := range d.digests {
		if before.digests[key] != digest {
			keys = append(keys, key)
		}
	}
	for key := range before.digests {
		if _, kept := d.digests[key]; !kept {
			keys = append(keys, key)
		}
	}
	return keys
}

// noteConfig reports a successful write, if it changed any data. meta is nil for a deletion.
func (o *observer) noteConfig(c call, status int, meta *metav1.ObjectMeta, body []byte, before *configData) {
	change := configs.Change{Config: o.route.config, Kind: c.configKind(), Namespace: c.namespace, Name: c.name, Time: time.Now()}
	change.Created, change.Deleted = status == http.StatusCreated, c.method == http.MethodDelete
	var after *configData
	if !change.Deleted && meta != nil {
		change.ResourceVersion, after = meta.ResourceVersion, readConfig(change.Kind, body)
		change.ReadAnnotations(meta.Annotations)
	}
	if after != nil && before != nil && !change.Created {
		change.Keys = after.changedKeys(before)
	}
	change.Before, change.After, change.Immutable = before.digest(), after.digest(), after != nil && after.immutable
	o.writeLog.noteConfig(c.object, after)
	if c.name != "" && (change.Keys == nil || len(change.Keys) > 0) {
		o.writeLog.tellConfig(change)
	}
}
