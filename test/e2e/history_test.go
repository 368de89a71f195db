//go:build e2e && full

package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func (r release) savePublicKey(path string) {
	pem, err := base64.StdEncoding.DecodeString(r.Kubectl("get", "secret", "rollstamp-signing", "-o", `jsonpath={.data.public\.pem}`))
	require.NoError(r, err)
	require.NoError(r, os.WriteFile(path, pem, 0o600))
}

// restore follows docs/storage.md, onto an install that has nothing of the old one.
func (r release) restore() {
	folder := r.TempDir()
	backup, checkpoint, oldKey, newKey := filepath.Join(folder, "backup.db"), filepath.Join(folder, "checkpoint"), filepath.Join(folder, "old"), filepath.Join(folder, "new")
	r.savePublicKey(oldKey)
	r.Must(r.Rollstamp("verify", "-A", "--key", oldKey, "--save-checkpoint", checkpoint))
	r.underWrites(func() { r.Must(r.Rollstamp("backup", backup)) })
	lost := r.tenant.Roll(harness.App{Image: r.Image(5)})

	r.uninstall()
	r.Kubectl("delete", "pvc/data-rollstamp-recorder-0", "secret/rollstamp-signing", "lease/rollstamp-history")
	r.apply()
	r.savePublicKey(newKey)
	whole, err := os.ReadFile(backup)
	require.NoError(r, err)
	require.Contains(r, r.stage(whole[:len(whole)/2]).Stderr, "nothing was changed")
	r.Must(r.stage(whole))
	r.Kubectl("delete", "pod", "rollstamp-recorder-0")
	r.Eventually("the restored history", func() bool { return r.tenant.Rollstamp("status", r.first.Name).Code == 0 })

	r.tenant.StillTells(*r.first)
	r.tenant.Status(v1.StateUnknown, lost.Name)
	require.NotNil(r, r.tenant.Roll(harness.App{Image: r.Image(6)}).Spec.Actor)
	require.Contains(r, r.Must(r.Rollstamp("verify", "-A", "--key", oldKey, "--key", newKey, "--checkpoint", checkpoint)), "It goes on from your checkpoint")
	require.Equal(r, 10, r.Rollstamp("verify", "-A", "--key", newKey).Code)
}

func (r release) stage(backup []byte) harness.Result {
	return r.Run(string(backup), r.Env.Kubectl, "exec", "-i", "rollstamp-recorder-0", "--", "/rollstamp-server", "restore")
}

func (r release) prune() {
	old := r.tenant.Roll(harness.App{Name: "pruned", Image: r.Image(7)})
	current := r.tenant.Roll(harness.App{Name: "pruned", Image: r.Image(8)})
	r.apply("recorder.retention.age=10s")
	r.Eventually("the old rollout to go", func() bool {
		return strings.Contains(r.tenant.Rollstamp("status", old.Name).Stderr, "older than the history")
	})
	r.tenant.StillTells(current)
	require.Contains(r, r.Must(r.tenant.Rollstamp("verify")), "of them pruned")
	r.apply()
}
