package measure

import "fmt"

const (
	// JobsPerDay is the rate that the chart's default volume has to take for a year.
	JobsPerDay = 10_000
	// VolumeBytes is the size of that volume.
	VolumeBytes = 5 << 30
	// MaxJobBytes is what a Job may add to the history file. It leaves 15% of the volume for other rollouts.
	MaxJobBytes = 1250
	// JobNamespaces is how many namespaces the Jobs are spread over.
	JobNamespaces = 5
)

// Job is a typical Job: one run of a task, which a workflow engine creates under a name of its own.
type Job struct {
	Namespace, Name, Image string
	Labels                 map[string]string
	// Exit is the code with which its one pod ends. One Job in 25 fails.
	Exit int
}

// JobNamespace returns the namespace of the nth Job.
func JobNamespace(n int) string { return fmt.Sprint("analytics-", n%JobNamespaces) }

// NthJob returns the same Job for the same number.
func NthJob(n int) Job {
	tasks := []string{"export-invoices", "resize-images", "rebuild-index", "send-reminders", "import-prices", "score-leads", "sync-accounts"}
	task, namespace := tasks[n%len(tasks)], JobNamespace(n)
	job := Job{
		Namespace: namespace, Name: fmt.Sprintf("%s-%x", task, hash("job", n)[:5]),
		Image:  fmt.Sprintf("registry.example.com/%s/%s:%x", namespace, task, hash("tag", task, n/100)[:4]),
		Labels: map[string]string{"app.kubernetes.io/name": task, "app.kubernetes.io/managed-by": "workflows", "example.com/run": fmt.Sprintf("%x", hash("run", n)[:6])},
	}
	if n%25 == 24 {
		job.Exit = 1
	}
	return job
}
