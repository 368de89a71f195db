package store

import (
	"strconv"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const (
	// firstFormat is the format in which every history begins.
	firstFormat = 1
	// tightFormat adds tightly packed values and listed records. A file is raised to it by its first Job,
	// so that an earlier release can open the file until then.
	tightFormat = 2
	// formatVersion is the newest format that this version reads.
	formatVersion = tightFormat
	// backupFormat is the format of a backup's lines, which do not depend on how values are packed.
	backupFormat = 1
)

// formatIn returns zero if the history names no format.
func formatIn(tx kv.Tx) int {
	format, _ := strconv.Atoi(string(tx.Bucket(bucketMeta).Get(keyFormat)))
	return format
}

func putFormat(tx kv.Tx, format int) error {
	return tx.Bucket(bucketMeta).Put(keyFormat, []byte(strconv.Itoa(format)))
}

// isFile reports whether the format may be raised. PostgreSQL keeps the first, because a standby
// recorder of an earlier release may be reading it, and has checked the format only when it started.
func isFile(tx kv.Tx) bool {
	_, file := tx.(boltTx)
	return file
}

func isJob(spec *v1.RolloutRecordSpec) bool {
	return spec.Workload.Kind == "Job" && spec.Workload.Group == "batch"
}

// raiseFormatFor raises a file's format, in the commit that starts its first Job.
func (w *writer) raiseFormatFor(spec *v1.RolloutRecordSpec) error {
	if w.tight || !isJob(spec) || !isFile(w.tx) {
		return nil
	}
	w.tight = true
	return putFormat(w.tx, tightFormat)
}

// pack compresses text as tightly as the history's format allows, and appends the result to a slice.
func (w *writer) pack(to, text []byte) []byte {
	if w.tight {
		return packTight(to, text)
	}
	return pack(to, text)
}
