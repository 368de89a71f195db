// Package recorder runs the server that watches every workload of a cluster, judges its rollouts and writes the history.
// It also makes the installation's keys, prunes the history and sends notifications.
//
// Guarantees:
//
//   - It records only writes that the API server has committed, and each of them once, also across a crash.
//   - A verdict is on disk before anyone is told, and never changes.
//   - Where it missed something and has no evidence, it records a gap or Unknown. It does not guess.
//   - It never writes to a workload or a pod, and stores no pod template.
//
// It needs the objects of the Helm chart to be in the cluster. With a history file only one recorder
// can run. With PostgreSQL several can: one is the leader, and the others stand by.
package recorder
