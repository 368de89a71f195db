// Package store keeps the history of rollouts: an append-only journal of entries, and the records that they add up to.
//
// [Open] keeps it in a file, and [OpenPostgres] in a database that several processes share. Both have the methods of [History].
// A [Verifier] checks a backup or a journal export. To ask a cluster how a rollout ended, use package query.
//
// Guarantees:
//
//   - Nothing can be read or watched before it is on disk.
//   - A batch is stored whole or not at all.
//   - A final state never changes. An entry that would change one is refused.
//   - Each commit adds its entries to a hash chain and signs it, so an edit, a removal or an insertion is found later.
//   - There is one writer at a time: the process that holds the file's lock, or that last called [Postgres.Lead].
//   - A history that an earlier release wrote opens whole.
//
// The store checks no rights. Whoever can open it reads every namespace.
package store
