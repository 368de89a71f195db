package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/query"
)

// observer forwards one request, and records in the write log what the reply shows.
type observer struct {
	writeLog *writeLog
	appliers *appliers
	fresh    *freshReads
	route    *route
	inbound  *http.Request
}

func (o *observer) RoundTrip(r *http.Request) (*http.Response, error) {
	o.route.used.Do(func() { o.writeLog.options.OnCluster(o.route.config) })
	c := classify(o.inbound)
	if c.cluster = o.route.url.String(); r.Method == http.MethodGet {
		o.writeLog.noteRead(o.inbound.Context(), c)
	}
	switch {
	case c.ignored():
		return o.route.transport.RoundTrip(r)
	case r.Method == http.MethodGet:
		return o.read(r, c)
	}
	o.writeLog.writes.RLock()
	defer o.writeLog.writes.RUnlock()
	if c.kind != nil {
		return o.writeWorkload(r, c)
	}
	return o.writeOther(r, c)
}

func (o *observer) read(r *http.Request, c call) (*http.Response, error) {
	sent := time.Now()
	response, body, err := o.exchange(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		// kubectl apply goes on to create what is missing. The other commands end here.
		if c.kind != nil && isWritingKubectl(o.inbound) && o.appliers.applies(o.inbound) {
			o.fail(c, "was never made, since reading it gave "+response.Status, true)
		}
		return response, nil
	}
	// An unreadable reply is ignored. That is safe, since a workload that was not seen cannot make a pipeline pass.
	if meta, unreadable := readMeta(body); unreadable == nil {
		if c.kind == nil {
			o.readOther(c, meta, body)
		} else {
			// A read with parameters may ask for a cache, or for a past version.
			if r.URL.RawQuery == "" {
				o.fresh.add(c.object, meta, sent)
			}
			o.writeLog.readWorkload(c, o.reply(c, meta, body), o.appliers.applies(o.inbound))
		}
	}
	return response, nil
}

// writeWorkload forwards a write to a workload.
// Before an update it needs the workload as it is, since the reply does not show whether anything changed.
func (o *observer) writeWorkload(r *http.Request, c call) (*http.Response, error) {
	var before *metav1.ObjectMeta
	updates := r.Method == http.MethodPut || r.Method == http.MethodPatch
	if updates {
		o.writeLog.options.BeforeUpdate(Reply{Config: o.route.config, Kind: c.kind, Namespace: c.namespace, Name: c.name})
	}
	fresh, end := o.fresh.beginWrite(c.object)
	defer end()
	if updates {
		if before = fresh; before == nil {
			before = o.lookAt(r, c)
		}
	} else if r.Method == http.MethodPost && r.Body != nil {
		manifest, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		var named metav1.PartialObjectMetadata
		_ = decode(manifest, &named) // the name is only for saying what was refused
		c.name, r.Body = named.Name, io.NopCloser(bytes.NewReader(manifest))
	}
	o.beforeDeletion(r, c)
	response, body, err := o.exchange(r)
	switch {
	case err != nil:
		o.fail(c, "got no reply", false)
		return nil, err
	case r.Method == http.MethodDelete && response.StatusCode == http.StatusNotFound:
		return response, nil
	case response.StatusCode >= http.StatusMultipleChoices:
		o.fail(c, "was refused with "+response.Status, r.Method == http.MethodPost && response.StatusCode == http.StatusConflict)
		return response, nil
	case r.Method == http.MethodDelete:
		if o.writeLog.delete(c); !c.isSurelyJudged() {
			o.writeLog.writeOther(c.object, "", true)
		}
		return response, nil
	}

	meta, err := readMeta(body)
	var scale *query.Scale
	if err == nil && c.subresource == subresourceScale {
		meta, scale, err = o.afterScale(r, c, before, body)
	}
	if err != nil {
		o.fail(c, "got a reply that cannot be read: "+err.Error(), false)
		return response, nil // the write was made, and the command must get its reply
	}
	s := o.reply(c, meta, body)
	if c.name = meta.Name; !c.isSurelyJudged() {
		o.writeLog.writeOther(c.object, meta.ResourceVersion, before == nil || before.ResourceVersion != meta.ResourceVersion)
	}
	if before == nil && c.kind == verdict.Job {
		o.writeLog.createTask(c, s)
	}
	s.Changed = before == nil || before.UID != meta.UID || before.Generation < meta.Generation
	o.writeLog.writeWorkload(c, s, before == nil || before.Annotations[v1.AnnotationID] != s.ID, scale)
	return response, nil
}

// afterScale reads the workload's metadata after a write to /scale, since the reply is only a Scale object.
func (o *observer) afterScale(r *http.Request, c call, before *metav1.ObjectMeta, reply []byte) (*metav1.ObjectMeta, *query.Scale, error) {
	var scale autoscalingv1.Scale
	if err := decode(reply, &scale); err != nil {
		return nil, nil, err
	}
	after := o.lookAt(r, c)
	if before == nil || after == nil {
		return nil, nil, fmt.Errorf("it is a Scale, and the %s itself cannot be read", c.kind)
	}
	if after.ResourceVersion != scale.ResourceVersion {
		after.Generation = min(after.Generation, before.Generation+1)
	}
	return after, &query.Scale{Replicas: scale.Spec.Replicas, Generation: after.Generation, Time: time.Now()}, nil
}

func (o *observer) readOther(c call, meta *metav1.ObjectMeta, body []byte) {
	o.writeLog.readOther(c.object, meta.ResourceVersion)
	if kind := c.configKind(); kind != "" {
		o.writeLog.noteConfig(c.object, readConfig(kind, body))
	}
}

func (o *observer) writeOther(r *http.Request, c call) (*http.Response, error) {
	before, config := o.writeLog.versionOf(c.object)
	unknown := before == "" || (config == nil && c.configKind() != "")
	if unknown && !isReleaseName(c) && (r.Method == http.MethodPut || r.Method == http.MethodPatch) {
		if meta, body := o.fetch(r, c); meta != nil {
			o.readOther(c, meta, body)
			before, config = o.writeLog.versionOf(c.object)
		}
	}
	o.beforeDeletion(r, c)
	response, body, err := o.exchange(r)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return response, err
	}
	version := ""
	meta, unreadable := readMeta(body)
	if unreadable == nil {
		c.name, version = meta.Name, meta.ResourceVersion
		if name := podOwners[c.at().GroupResource()]; name != "" && r.Method != http.MethodDelete && before != version {
			c.kind = workload.Unresolved{At: c.at(), Name: name}
			o.writeLog.writePodOwner(c, o.reply(c, meta, body), before == "")
		}
	}
	if c.configKind() != "" {
		o.noteConfig(c, response.StatusCode, meta, body, config)
	}
	if isReleaseName(c) {
		o.noteRelease(c, body)
	} else {
		o.writeLog.writeOther(c.object, version, r.Method == http.MethodDelete || before == "" || before != version)
	}
	return response, nil
}

// exchange forwards a request, and returns its reply with a copy of the body.
func (o *observer) exchange(r *http.Request) (*http.Response, []byte, error) {
	// Without the caller's own header, the transport asks for gzip and unpacks it.
	r.Header.Del("Accept-Encoding")
	response, err := o.route.transport.RoundTrip(r)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, nil, err
	}
	replay := *response
	// A reply of unknown length would be taken for a stream, and be flushed in pieces.
	replay.Body, replay.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	replay.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return &replay, body, nil
}

// lookAt reads, with the caller's rights, the metadata of the object that a request is about. It returns nil if it cannot.
func (o *observer) lookAt(r *http.Request, c call) *metav1.ObjectMeta {
	meta, _ := o.fetch(r, c)
	return meta
}

// fetch is lookAt with the reply's body, which has the data of a ConfigMap or a Secret.
func (o *observer) fetch(r *http.Request, c call) (*metav1.ObjectMeta, []byte) {
	get := r.Clone(r.Context())
	get.Method, get.Body, get.ContentLength, get.TransferEncoding = http.MethodGet, nil, 0, nil
	get.URL.RawQuery, get.URL.RawPath = "", ""
	if c.subresource != "" {
		get.URL.Path = strings.TrimSuffix(get.URL.Path, "/"+c.subresource)
	}
	get.Header.Del("Content-Type")
	get.Header.Set("Accept", "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
	if c.configKind() != "" {
		get.Header.Set("Accept", "application/json")
	}
	response, body, err := o.exchange(get) //nolint:bodyclose // it is a copy in memory
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, nil
	}
	meta, _ := readMeta(body)
	return meta, body
}

// podOwners are Kubernetes' kinds that run pods and are never judged.
var podOwners = map[schema.GroupResource]string{
	{Resource: "pods"}: "Pod", {Resource: "replicationcontrollers"}: "ReplicationController", {Group: "apps", Resource: "replicasets"}: "ReplicaSet",
}

func (o *observer) reply(c call, meta *metav1.ObjectMeta, body []byte) Reply {
	s := Reply{
		Config: o.route.config, Kind: c.kind, Namespace: c.namespace, Name: meta.Name, UID: meta.UID, Generation: meta.Generation, ResourceVersion: meta.ResourceVersion,
		ID: meta.Annotations[v1.AnnotationID], Labels: meta.Labels, IsHook: meta.Annotations[hookAnnotation] != "", cluster: c.cluster,
		Scheduled: verdict.LeavesOut(c.kind, meta),
	}
	// A custom resource comes as JSON. A table or a Scale does not name its kind.
	var typed metav1.TypeMeta
	if kind, is := c.kind.(workload.Unresolved); is && kind.Name == "" && json.Unmarshal(body, &typed) == nil && typed.GroupVersionKind().Group == c.group {
		object, err := workload.Read(body)
		s.Kind, s.HasPodTemplate = workload.Unresolved{At: kind.At, Name: typed.Kind}, err == nil && object.HasPodTemplate()
	}
	return s
}

func (o *observer) fail(c call, how string, routine bool) {
	o.writeLog.fail(c, Reply{Config: o.route.config, Kind: c.kind, Namespace: c.namespace, Name: c.name}, how, routine)
}

// beforeDeletion gives the caller time to read the logs of a Job or a hook that the command made.
func (o *observer) beforeDeletion(r *http.Request, c call) {
	if task, made := o.writeLog.task(c.object); made && r.Method == http.MethodDelete {
		o.writeLog.options.BeforeDeletion(task)
	}
}
