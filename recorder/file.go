package recorder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/store"
)

// maxReserve bounds the disk space that is set aside for pruning a full volume.
// It is many times what pruning one rollout needs.
const maxReserve = 4 << 20

// file is a history on the recorder's volume.
type file struct {
	*store.File
	path   string
	runner *runner
}

// openFile opens the history file.
// If a backup is staged, it first moves that into place, and keeps the replaced file beside it.
func openFile(path string, d *runner) (*file, error) {
	if _, err := os.Stat(path + server.StagedSuffix); err == nil {
		replaced := path + ".replaced-" + time.Now().UTC().Format("20060102T150405Z")
		if err := os.Rename(path, replaced); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err := files.Replace(path, path+server.StagedSuffix); err != nil {
			return nil, err
		}
		klog.InfoS("Restored a backup", "replaced", replaced)
	}
	history, err := store.Open(path)
	if err != nil {
		return nil, err
	}
	if freed, err := history.Reclaim(); err != nil {
		klog.ErrorS(err, "Cannot give the history's free pages back; they will be used again")
	} else if freed > 0 {
		klog.InfoS("Gave the history's free pages back", "bytes", freed)
	}
	f := &file{File: history, path: path, runner: d}
	if err := history.Reserve(min(f.storage().VolumeBytes/50, maxReserve)); err != nil {
		klog.ErrorS(err, "Cannot set room aside for pruning a full volume")
	}
	history.SignWith(d.signingKey)
	d.config.Store = &history.History
	return f, nil
}

func (f *file) run(ctx context.Context) error {
	only, err := f.runner.prepare(ctx)
	if err != nil || !f.runner.rotateKeys(ctx) {
		return err
	}
	return f.runner.record(ctx, only)
}

func (f *file) storage() v1.StorageStatus {
	var volume syscall.Statfs_t
	info, err := os.Stat(f.path)
	if err := errors.Join(err, syscall.Statfs(f.path, &volume)); err != nil {
		klog.ErrorS(err, "Cannot measure the volume")
		return v1.StorageStatus{}
	}
	block := uint64(volume.Bsize)
	return v1.StorageStatus{HistoryBytes: info.Size(), FreeBytes: int64(volume.Bavail*block) + f.ReusableBytes(), VolumeBytes: int64(volume.Blocks * block)}
}
