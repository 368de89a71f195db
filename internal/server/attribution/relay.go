package attribution

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/go-logr/logr"

	"github.com/rollstamp/rollstamp/internal/server/share"
)

// maxRelayed is how many of one namespace's attempts a replica may have in flight.
const maxRelayed = 1000

// Relay reports attempts from a webhook replica to the recorder.
type Relay struct {
	client   *http.Client
	recorder string
	log      logr.Logger
	relayed  share.Limit
}

// NewRelay returns a relay to the recorder at a URL.
func NewRelay(client *http.Client, recorder string, log logr.Logger) *Relay {
	return &Relay{client: client, recorder: recorder, log: log, relayed: share.Limit{Each: maxRelayed}}
}

// Send reports an attempt in the background. It does not retry, since a recorder that misses an attempt misses its change too.
func (r *Relay) Send(namespace string, attempt Attempt) {
	go func() {
		if err := r.send(namespace, attempt); err != nil {
			r.log.V(1).Info("An unstamped change will have no actor", "namespace", namespace, "cause", err)
		}
	}()
}

func (r *Relay) send(namespace string, attempt Attempt) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*(nearby+rivalWait))
	defer cancel()
	if !r.relayed.Take(ctx, namespace) {
		return errors.New("too many are under way")
	}
	body, err := json.Marshal(attempt)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.recorder+Path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
