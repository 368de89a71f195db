package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// maxCloudEventBytes is the event size that the CloudEvents specification requires every intermediary to forward.
const maxCloudEventBytes = 64_000

// cloudEvent formats a message as a CloudEvent, signed according to Standard Webhooks.
// It uses the structured mode, so that the signature covers the attributes too.
func cloudEvent(w *webhook, m *message, header http.Header) ([]byte, error) {
	secret, err := w.secret(keyHMAC)
	if err != nil {
		return nil, err
	}
	key := []byte(secret)
	if encoded, found := strings.CutPrefix(secret, "whsec_"); found {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, fmt.Errorf("%s in the Secret %s starts with whsec_, and the rest is not base64", keyHMAC, w.Secret)
		}
	}

	r := m.record.DeepCopy()
	r.SetGroupVersionKind(v1.GroupVersion.WithKind("RolloutRecord"))
	r.Status.Timeline = nil
	e := event.New()
	e.SetID(m.id())
	e.SetType("dev.rollstamp.rollout." + strings.ToLower(string(m.event.State)))
	e.SetSource(path.Join("/apis", v1.GroupVersion.String(), "namespaces", r.Namespace, v1.ResourceRecords))
	e.SetSubject(wording.WorkloadName(r))
	e.SetTime(m.event.Time.Time)
	encode := func() ([]byte, error) {
		if err := errors.Join(e.SetData(event.ApplicationJSON, r), e.Validate()); err != nil {
			return nil, refusal{err}
		}
		return e.MarshalJSON()
	}
	body, err := encode()
	if len(body) > maxCloudEventBytes {
		r.Spec.Labels, r.Spec.PreviousImages, r.Spec.Images = nil, nil, r.Spec.Images[:min(len(r.Spec.Images), 8)]
		r.Status.Ran, r.Status.Running, r.Status.Problems = nil, nil, r.Status.Problems[:min(len(r.Status.Problems), 8)]
		body, err = encode()
	}

	sent, mac := fmt.Sprint(time.Now().Unix()), hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", m.id(), sent, body)
	header.Set("Content-Type", event.ApplicationCloudEventsJSON)
	header.Set("Webhook-Id", m.id())
	header.Set("Webhook-Timestamp", sent)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return body, err
}
