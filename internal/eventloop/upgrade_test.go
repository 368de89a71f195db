package eventloop

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// rewrite stores the Deployment with some of its text replaced, as a newer API server might serve it.
func (s *simulation) rewrite(oldNew ...string) {
	var stored string
	s.update(func() { stored = string(s.objects("deployments")["web"]) })
	before, after, _ := strings.Cut(stored, `"resourceVersion": "`)
	_, after, _ = strings.Cut(after, `"`)
	s.write(watch.Modified, "deployments", "web", strings.NewReplacer(oldNew...).Replace(before+`"resourceVersion": "VERSION"`+after))
}

func TestANewDefaultDoesNotTurnAScaleIntoARollout(t *testing.T) {
	for name, c := range map[string]struct {
		down        bool
		generations int
	}{"while it is watched": {false, 1}, "while the recorder is down": {true, 1}, "several times meanwhile": {true, 3}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "", func(s *simulation) {
				s.setPod(2, true, "")
				s.deletePod(1)
				before := s.at(time.Second).is(v1.StateSucceeded)
				if c.down {
					s.stopRecorder()
				}
				s.rewrite(`"containers"`, `"newDefault": true, "containers"`, `"replicas": 1, "progress`, `"replicas": 2, "progress`,
					`"observedGeneration": 2`, fmt.Sprint(`"observedGeneration": `, 2+c.generations),
					`"generation": 2`, fmt.Sprint(`"generation": `, 2+c.generations),
					`"managedFields": [`, `"managedFields": [{"subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}}, `)
				if c.down {
					s.startRecorder()
				}
				after := s.at(time.Minute).is(v1.StateSucceeded)
				require.Equal(t, before.Name, after.Name)
				require.EqualValues(t, 2+c.generations, after.Status.ObservedGeneration)
			})
		})
	}
}

func TestAWorkloadThatCannotBeParsedIsNotADeletedOne(t *testing.T) {
	for _, listed := range []bool{true, false} {
		simulate(t, "", func(s *simulation) {
			if listed {
				s.stopRecorder()
			}
			s.rewrite(`"selector": {}`, `"selector": "of a newer form"`)
			if listed {
				s.startRecorder()
			}
			open := s.at(2 * deadline).is(v1.StateProgressing)
			require.Nil(t, open.Status.WorkloadDeletedAt)
			require.ErrorContains(t, s.recorder.Sync(s.Context(), "shop", v1.WorkloadReference{Kind: "Deployment", Name: "web"}), "reading the spec")

			s.setPod(2, true, "")
			s.deletePod(1)
			require.Equal(t, open.Name, s.at(2*deadline+5*time.Second).is(v1.StateSucceeded).Name)
		})
	}
}
