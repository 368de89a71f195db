//go:build integration && full

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// It mounts a small volume, which takes root.
func TestAFullVolumeIsFreedByARetention(t *testing.T) {
	for name, reserved := range map[string]bool{"with room set aside": true, "as the first release left it": false} {
		t.Run(name, func(t *testing.T) {
			s, volume := env.NewSpace(t), t.TempDir()
			require.NoError(t, unix.Mount("tmpfs", volume, "tmpfs", 0, "size=32m"))
			defer func() { require.NoError(t, unix.Unmount(volume, unix.MNT_DETACH)) }()
			path := filepath.Join(volume, "history.db")
			restart := func(from, to string, flags ...string) {
				require.NoError(t, installation.Recorder.Stop())
				if from != to {
					s.Must(s.Script(volume, fmt.Sprintf("cp %s %s", from, to)))
				}
				require.NoError(t, installation.Recorder.Start(append(flags, "--db="+to)...))
			}
			restart(installation.DB, path)
			defer func() {
				restart(path, installation.DB)
				require.NoError(t, installation.Await(t.Context()))
			}()
			require.NoError(t, installation.Await(t.Context()))
			pushes := 0
			push := func() (reply string) {
				for range 10 {
					pushes++
					reply = s.Apply(app{Image: fmt.Sprint(harness.Broken, pushes), Replicas: new(int32(0))})
				}
				return reply
			}
			for range 15 {
				push()
			}

			if !reserved {
				require.NoError(t, os.Remove(path+".reserve"))
			}
			require.ErrorIs(t, os.WriteFile(filepath.Join(volume, "filler"), make([]byte, 32<<20), 0o600), unix.ENOSPC)
			var unrecorded string
			s.Eventually("the volume to be full", func() bool {
				unrecorded = push()
				return s.Metric(installation.Recorder.Metrics, "rollstamp_store_write_failing") == 1
			})
			installation.Recorder.Kill()
			require.NoError(t, errors.Join(installation.Recorder.Start("--db="+path, "--retention-age=10s"), installation.Await(t.Context())))
			s.Wait(unrecorded).Ends(v1.StateSucceeded)
			s.Wait(push()).Ends(v1.StateSucceeded)
			s.Must(s.Rollstamp("verify", "-A"))
		})
	}
}
