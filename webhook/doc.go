// Package webhook runs one replica of Rollstamp's stateless server. A replica answers the API server's
// admission reviews, which is where a write gets its stamp, and serves the rollstamp.dev API by asking the recorder.
//
// Guarantees:
//
//   - It allows every write, whatever goes wrong, unless the namespace has turned on a guard with a label.
//   - It changes nothing of a stored object but the annotations rollstamp.dev/id and rollstamp.dev/stamp, and never the pod template.
//   - It stamps writes and answers API discovery while the recorder is down.
//   - A caller reads only the records that their RBAC rights allow, and none from an earlier namespace of the same name.
//
// It needs the objects of the Helm chart to be in the cluster. Any number of replicas can run.
package webhook
