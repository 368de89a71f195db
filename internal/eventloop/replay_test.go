package eventloop

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/store"
)

// recordedWrite is a line of a file in testdata. Its README says how those were recorded.
type recordedWrite struct {
	Time     time.Time `json:"time"`
	Resource string    `json:"resource"`
	Name     string    `json:"name"`
	// Patch is a merge patch to the object's last version. A deletion has none.
	Patch json.RawMessage `json:"patch"`
	// Actor is set if the write had a stamp.
	Actor *v1.Actor `json:"actor"`
}

func readRecording(t *testing.T, name string) (writes []recordedWrite) {
	text, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		writes = append(writes, recordedWrite{})
		require.NoError(t, json.Unmarshal([]byte(line), &writes[len(writes)-1]))
	}
	return writes
}

// replay makes each write at its time, and returns the syncs and then the rollouts, oldest first. before is called with the number of each write.
func replay(t *testing.T, writes []recordedWrite, before func(*simulation, int)) (records []v1.RolloutRecord) {
	judged, err := kinds.Parse("presets: [argo-rollouts, flagger]")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(writes[0].Time.Add(-time.Minute)))
		s := &simulation{T: t, apiServer: newAPIServer(), history: openHistory(t, filepath.Join(t.TempDir(), "history.db")), judged: judged}
		s.write(watch.Added, "namespaces", "shop", `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "uid": "shop", "resourceVersion": "VERSION"}}`)
		s.startRecorder()
		defer func() {
			s.stopRecorder()
			require.NoError(t, errors.Join(s.history.Check(), s.history.Close()))
		}()
		objects := map[string][]byte{}
		for n, w := range writes {
			before(s, n)
			time.Sleep(time.Until(w.Time))
			key, event := w.Resource+"/"+w.Name, watch.Deleted
			if objects[key] == nil {
				objects[key] = []byte(`{"metadata": {"namespace": "shop", "resourceVersion": "VERSION"}}`)
			}
			if w.Patch != nil {
				event = watch.Modified
				former := objects[key]
				objects[key], err = jsonpatch.MergePatch(former, w.Patch)
				if require.NoError(t, err); w.Actor != nil {
					objects[key] = stamped(t, w, former, objects[key])
				}
			}
			s.write(event, w.Resource, w.Name, string(objects[key]))
			if synctest.Wait(); event == watch.Deleted {
				delete(objects, key)
			}
		}
		time.Sleep(time.Minute)
		for _, filter := range []store.Filter{{}, {Fields: fields.OneTermEqualSelector(v1.FieldCause, string(v1.CauseSync))}} {
			list, err := s.history.List(filter, 0, "")
			require.NoError(t, err)
			records = append(records, list.Items...)
		}
	})
	slices.Reverse(records)
	return records
}

// stamped signs a write as the webhook would have, with no trail.
func stamped(t *testing.T, write recordedWrite, former, object []byte) []byte {
	kind := verdict.BuiltinKinds.Parse(write.Resource)
	w, err := workload.Parse(kind, object)
	require.NoError(t, err)
	signed := stamp.Stamp{Spec: w.Spec.Digest, Write: stamp.Write{
		ID: stamp.NewID(write.Time), Generation: w.Generation, Time: write.Time, Actor: *write.Actor, Images: w.Spec.Images, Template: w.Spec.Template,
		Changes: workload.Changes{workload.ChangeCreate},
	}}
	if w.Generation > 1 {
		before, err := workload.Parse(kind, former)
		require.NoError(t, err)
		signed.Changes = w.Spec.ChangesFrom(before.Spec.Shape)
	}
	text, err := stamp.Sign(testKey, signed, w, stamp.MaxSize)
	require.NoError(t, err)
	object, err = jsonpatch.MergePatch(object, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q, %q: %q}}}`, v1.AnnotationID, signed.ID, v1.AnnotationStamp, text))
	require.NoError(t, err)
	return object
}

// restartRecorder misses no write, and takes no time.
func (s *simulation) restartRecorder() {
	s.cancelRecorder()
	synctest.Wait()
	s.startRecorder()
}

// outcome is a record on one line: its workload and image, each hold, and how it stands.
func outcome(r v1.RolloutRecord) string {
	line := fmt.Sprintf("%s %s:", r.Spec.Workload.Kind, strings.TrimPrefix(strings.Join(r.Spec.Images, ","), "localhost/"))
	for _, event := range r.Status.Timeline {
		if event.State == v1.StateHeld {
			line += " " + event.Reason + ","
		}
	}
	return fmt.Sprintf("%s %s: %s", line, r.Status.State, r.Status.Message)
}

func requireOutcomes(t *testing.T, want []string, records []v1.RolloutRecord) {
	var got []string
	for _, r := range records {
		if r.Spec.Workload.Name == "web" {
			got = append(got, outcome(r))
		}
	}
	require.Regexp(t, "^"+strings.Join(want, ".*\n")+".*$", strings.Join(got, "\n"))
}
