package eventloop

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
)

// These are statuses of a Job.
const (
	jobPending  = `"startTime": "2000-01-01T00:00:00Z"`
	jobRunning  = jobPending + `, "ready": 1`
	jobComplete = jobPending + `, "conditions": [{"type": "Complete", "status": "True"}]`
	jobFailed   = jobPending + `, "conditions": [{"type": "Failed", "status": "True"}]`
)

// batch is a recorder and one CronJob. A test plays the controllers. No write has a stamp.
type batch struct {
	*simulation
	image int
	// jobSpec has the members of the Job template's spec beside its pods, each followed by a comma.
	jobSpec            string
	written, scheduled time.Time
}

// simulatedJob is a Job. Its metadata and spec have further members, each followed by a comma.
type simulatedJob struct {
	*batch
	name, metadata, spec string
	image, generation    int
	created              time.Time
}

func simulateBatch(t *testing.T, test func(*batch)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{T: t, apiServer: newAPIServer(), history: openHistory(t, filepath.Join(t.TempDir(), "history.db")), began: time.Now()}
		s.write(watch.Added, "namespaces", "shop", `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "uid": "shop", "resourceVersion": "VERSION"}}`)
		b := &batch{simulation: s}
		b.startRecorder()
		defer func() {
			s.stopRecorder()
			require.NoError(t, errors.Join(s.history.Check(), s.history.Close()))
		}()
		time.Sleep(10 * time.Second)
		test(b)
	})
}

func podsOf(image int) string {
	return fmt.Sprintf(`"template": {"spec": {"containers": [{"name": "app", "image": "app:%d"}]}}`, image)
}

func (b *batch) pushImage(image int) {
	time.Sleep(time.Second)
	b.generation, b.image, b.written = b.generation+1, image, time.Now()
	b.writeCronJob(watch.Modified)
	time.Sleep(time.Second)
}

func (b *batch) writeCronJob(kind watch.EventType) {
	status := ""
	if !b.scheduled.IsZero() {
		status = fmt.Sprintf(`"lastScheduleTime": %q`, timestamp(b.scheduled))
	}
	b.write(kind, "cronjobs", "report", fmt.Sprintf(`{"apiVersion": "batch/v1", "kind": "CronJob",
		"metadata": {"namespace": "shop", "name": "report", "uid": "report", "creationTimestamp": "2000-01-01T00:00:10Z", "generation": %d, "resourceVersion": "VERSION",
			"managedFields": [{"manager": "helm", "time": %q, "fieldsV1": {"f:spec": {"f:jobTemplate": {"f:spec": {"f:template": {}}}}}}]},
		"spec": {"schedule": "* * * * *", "jobTemplate": {"spec": {%s %s}}}, "status": {%s}}`, b.generation, timestamp(b.written), b.jobSpec, podsOf(b.image), status))
	synctest.Wait()
}

const ownedByCronJob = `"ownerReferences": [{"apiVersion": "batch/v1", "kind": "CronJob", "uid": "report", "controller": true}],`

func (b *batch) newJob(metadata, status string) *simulatedJob {
	j := &simulatedJob{batch: b, name: fmt.Sprint("run-", time.Now().Unix()), metadata: metadata, image: b.image, generation: 1, created: time.Now()}
	return j.set(status)
}

func (b *batch) runByHand(status string) *simulatedJob {
	return b.newJob(ownedByCronJob+`"annotations": {"cronjob.kubernetes.io/instantiate": "manual"},`, status)
}

// runOnSchedule waits for the next whole minute.
func (b *batch) runOnSchedule(status string) *simulatedJob {
	b.scheduled = time.Now().Truncate(time.Minute).Add(time.Minute)
	time.Sleep(time.Until(b.scheduled))
	defer b.writeCronJob(watch.Modified)
	return b.newJob(ownedByCronJob, status)
}

func (j *simulatedJob) send(kind watch.EventType, status string) {
	j.write(kind, "jobs", j.name, fmt.Sprintf(`{"apiVersion": "batch/v1", "kind": "Job",
		"metadata": {%s "namespace": "shop", "name": %[2]q, "uid": %[2]q, "creationTimestamp": %q, "generation": %d, "resourceVersion": "VERSION"},
		"spec": {%s %s}, "status": {%s}}`, j.metadata, j.name, timestamp(j.created), j.generation, j.spec, podsOf(j.image), status))
	time.Sleep(time.Second)
}

func (j *simulatedJob) set(status string) *simulatedJob {
	j.send(watch.Modified, status)
	return j
}

func (j *simulatedJob) remove() { j.send(watch.Deleted, "") }

// whileStopped restarts the recorder, which then has only its stored state and new lists.
func (b *batch) whileStopped(meanwhile func()) {
	b.stopRecorder()
	meanwhile()
	b.startRecorder()
}

func (b *batch) whileLagging(resource string, meanwhile func()) {
	b.lag(resource)
	meanwhile()
	b.lag("")
}

// stand requires the states of a kind's records, oldest first.
func (b *batch) stand(kind string, want ...v1.State) {
	b.Helper()
	time.Sleep(3 * time.Second)
	list, err := b.history.List(store.Filter{}, 0, "")
	require.NoError(b, err)
	var states []v1.State
	var messages []string
	for _, r := range list.Items {
		if r.Spec.Workload.Kind == kind {
			states, messages = append([]v1.State{r.Status.State}, states...), append([]string{r.Status.Message}, messages...)
		}
	}
	require.Equal(b, want, states, "%q", messages)
}

func TestACronJobsFirstRunAfterAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		jobSpec        string
		before, during func(*batch)
		want           v1.State
	}{
		"nothing ran":       {during: func(*batch) { time.Sleep(time.Hour) }, want: v1.StateHeld},
		"it is still there": {jobSpec: `"ttlSecondsAfterFinished": 60,`, during: func(b *batch) { b.runOnSchedule(jobFailed) }, want: v1.StateFailed},
		"it is there with later ones": {want: v1.StateFailed, during: func(b *batch) {
			b.runOnSchedule(jobFailed)
			b.runOnSchedule(jobComplete)
		}},
		"it is gone": {during: func(b *batch) { b.runOnSchedule(jobFailed).remove() }, want: v1.StateUnknown},
		"its TTL has left only the second": {jobSpec: `"ttlSecondsAfterFinished": 30,`, want: v1.StateUnknown, during: func(b *batch) {
			b.runOnSchedule(jobFailed).remove()
			b.runOnSchedule(jobComplete)
		}},
		"the history limit has left only later ones": {want: v1.StateUnknown, during: func(b *batch) {
			first := b.runOnSchedule(jobFailed)
			b.runOnSchedule(jobComplete)
			b.runOnSchedule(jobFailed)
			first.remove()
		}},
		"only a later run by hand is left": {want: v1.StateUnknown, during: func(b *batch) {
			b.runOnSchedule(jobFailed).remove()
			b.runByHand(jobComplete)
		}},
		"one was deleted before, while it ran": {before: func(b *batch) { b.runOnSchedule(jobRunning).remove() }, during: func(*batch) {}, want: v1.StateHeld},
	} {
		t.Run(name, func(t *testing.T) {
			simulateBatch(t, func(b *batch) {
				b.jobSpec = c.jobSpec
				if b.pushImage(1); c.before != nil {
					c.before(b)
				}
				b.whileStopped(func() { c.during(b) })
				b.stand("CronJob", c.want)
			})
		})
	}
}

func TestARunThatVanishesInAnOutageIsNotReplacedByTheNext(t *testing.T) {
	simulateBatch(t, func(b *batch) {
		b.pushImage(1)
		first := b.runByHand(jobRunning)
		b.whileStopped(func() {
			first.set(jobFailed).remove()
			b.runByHand(jobComplete)
		})
		b.stand("CronJob", v1.StateUnknown)
		b.stand("Job", v1.StateUnknown, v1.StateSucceeded)
	})
}

func TestAnUnstampedTemplateIsJudgedByARunInTheSameOutage(t *testing.T) {
	simulateBatch(t, func(b *batch) {
		b.pushImage(1)
		b.runByHand(jobComplete)
		b.whileStopped(func() {
			b.pushImage(2)
			b.runByHand(jobFailed)
		})
		b.stand("CronJob", v1.StateSucceeded, v1.StateFailed)
	})
}

func TestALaggingWatchOfCronJobsLosesNoRun(t *testing.T) {
	simulateBatch(t, func(b *batch) {
		b.pushImage(1)
		b.whileLagging("cronjobs", func() {
			b.pushImage(2)
			b.runByHand(jobFailed).remove()
			b.runByHand(jobComplete)
		})
		b.stand("CronJob", v1.StateSuperseded, v1.StateFailed)
	})
}

func TestALaggingWatchOfCronJobsGivesNoTemplateALaterOnesRun(t *testing.T) {
	simulateBatch(t, func(b *batch) {
		b.pushImage(1)
		b.whileLagging("cronjobs", func() {
			b.jobSpec = `"backoffLimit": 9,`
			b.pushImage(1)
			b.runByHand(jobComplete)
		})
		b.stand("CronJob", v1.StateSuperseded, v1.StateSucceeded)
	})
}

func TestALaggingWatchOfJobsHidesNoEndFromTheNextWrite(t *testing.T) {
	for lag, want := range map[time.Duration]v1.State{0: v1.StateFailed, jobsPatience: v1.StateUnknown} {
		simulateBatch(t, func(b *batch) {
			b.pushImage(1)
			b.whileLagging("jobs", func() {
				b.runByHand(jobFailed)
				b.pushImage(2)
				time.Sleep(lag)
			})
			b.stand("CronJob", want, v1.StateHeld)
		})
	}
	simulateBatch(t, func(b *batch) {
		b.pushImage(1)
		run := b.runByHand(jobRunning)
		b.whileLagging("jobs", func() {
			run.set(jobComplete)
			b.writeCronJob(watch.Deleted)
			run.remove()
		})
		b.stand("CronJob", v1.StateSucceeded)
	})
}

func TestARunThatFailsForBeingDeletedLeavesItsTemplateUntried(t *testing.T) {
	simulateBatch(t, func(b *batch) {
		b.pushImage(1)
		run := b.runByHand(jobRunning)
		run.metadata += `"deletionTimestamp": "2000-01-01T00:01:00Z",`
		run.set(jobRunning).set(jobFailed).remove()
		b.stand("CronJob", v1.StateHeld)

		// That the first run's pod started does not lift the deadline of the second.
		b.runByHand(jobPending)
		time.Sleep(10 * time.Minute)
		b.stand("CronJob", v1.StateFailed)
		b.stand("Job", v1.StateDeleted, v1.StateFailed)
	})
}

func TestAResumedJobGetsTheWholeDeadline(t *testing.T) {
	simulateBatch(t, func(b *batch) {
		job := b.newJob("", jobPending)
		time.Sleep(9 * time.Minute)
		for _, suspend := range []bool{true, false} {
			job.generation, job.spec = job.generation+1, fmt.Sprintf(`"suspend": %t,`, suspend)
			job.set(jobPending)
		}
		time.Sleep(9 * time.Minute)
		b.stand("Job", v1.StateProgressing)
		time.Sleep(time.Minute)
		b.stand("Job", v1.StateFailed)
	})
}

func TestAJobStaysOneRolloutThroughAGap(t *testing.T) {
	simulateBatch(t, func(b *batch) {
		job := b.newJob("", jobRunning)
		b.whileStopped(func() {
			job.generation += 2
			job.metadata = fmt.Sprintf(`"managedFields": [{"manager": "helm", "time": %q, "fieldsV1": {"f:spec": {"f:template": {}}}}],`, timestamp(time.Now()))
			job.set(jobComplete)
		})
		b.stand("Job", v1.StateSucceeded)
	})
}
