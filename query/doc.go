// Package query is the Go client of Rollstamp. It finds a rollout by its ID, by the reply to a write or by its workload,
// waits for it, and gives the result and the exit code that the rollstamp command gives. That command is built on it.
//
// [New] asks a cluster, with the rights of a rest.Config. [FromFile] asks a backup, and [FromDatabase] PostgreSQL.
// On a cluster with no Rollstamp, a client from [New] watches and judges by itself: see [StandaloneMode].
//
// Guarantees:
//
//   - An error is never a verdict. It means that there is no answer, as in an outage or without permission.
//   - A rollout is called open, or given up on, only if the recorder is up to date.
//   - A wait goes on through outages of Rollstamp and of the API server, until its time-out or the end of its context.
//   - A write that the recorder may have missed is Unknown. Nothing is guessed.
//   - Only [Client.Undo] and [Results.UndoFailures] write to a workload, and never over someone else's later push.
//
// Messages and errors are worded for the command, and can name its flags. Their wording may change; exit codes and records do not.
package query
