package verdict

import (
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

func parsed(t *testing.T, kind workload.Kind, members string) *workload.Workload {
	w, err := workload.Parse(kind, []byte("{"+members+"}"))
	require.NoError(t, err)
	return w
}

func TestOnlyAJobsConditionsEndIt(t *testing.T) {
	for members, want := range map[string]v1.State{
		`"spec": {}, "status": {"failed": 5}`:                                                           v1.StateProgressing,
		`"spec": {"completions": 2}, "status": {"succeeded": 2}`:                                        v1.StateProgressing,
		`"spec": {}, "status": {"conditions": [{"type": "Failed", "status": "False"}]}`:                 v1.StateProgressing,
		`"spec": {}, "status": {"conditions": [{"type": "FailureTarget", "status": "True"}]}`:           v1.StateFailed,
		`"spec": {}, "status": {"failed": 5, "conditions": [{"type": "Complete", "status": "True"}]}`:   v1.StateSucceeded,
		`"spec": {"suspend": true}, "status": {"conditions": [{"type": "Complete", "status": "True"}]}`: v1.StateSucceeded,
		`"spec": {"suspend": true}`:  v1.StateHeld,
		`"spec": {"parallelism": 0}`: v1.StateHeld,
		`"spec": {"suspend": false}, "status": {"conditions": [{"type": "Suspended", "status": "True"}]}`: v1.StateProgressing,
	} {
		require.Equal(t, want, parsed(t, Job, members).Status.Report.State, members)
	}
}

func TestAQueuesEditsToASuspendedJobAreNoNewTemplate(t *testing.T) {
	queued := parsed(t, Job, `"spec": {"suspend": true, "template": {"spec": {"containers": [{"image": "app:1"}]}}}`)
	admitted := parsed(t, Job, `"spec": {"template": {"spec": {"nodeSelector": {"pool": "gpu"}, "containers": [{"image": "app:1"}]}}}`)
	require.Equal(t, queued.Spec.Template, admitted.Spec.Template)
}

func TestACronJobsTemplateIsItsJobTemplate(t *testing.T) {
	template := func(spec string) string { return parsed(t, CronJob, `"spec": {`+spec+`}`).Spec.Template }
	first := template(`"schedule": "@daily", "jobTemplate": {"spec": {"backoffLimit": 1}}`)
	require.Equal(t, first, template(`"schedule": "@hourly", "suspend": true, "jobTemplate": {"spec": {"backoffLimit": 1}}`))
	require.NotEqual(t, first, template(`"schedule": "@daily", "jobTemplate": {"spec": {"backoffLimit": 2}}`))
}
