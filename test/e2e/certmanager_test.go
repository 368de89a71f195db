//go:build e2e && full

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// beside runs a program until the step ends.
func (r release) beside(program string, args ...string) {
	log, err := os.Create(filepath.Join(r.TempDir(), "log"))
	require.NoError(r, err)
	cmd := exec.CommandContext(r.Context(), program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = r.Environment(), log, log
	require.NoError(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Wait() // it was killed
		if said, err := os.ReadFile(log.Name()); r.Failed() && err == nil {
			r.Logf("%s said:\n%s", program, said[max(0, len(said)-4<<10):])
		}
		require.NoError(r, log.Close())
	})
}

func (r release) withCertManager() {
	r.uninstall()
	r.Kubectl("label", "namespace", r.Namespace, "pod-security.kubernetes.io/enforce-")
	r.Kubectl("create", "-f", filepath.Join(os.Getenv("E2E_CERT_MANAGER"), "deploy", "crds"), "--validate=false")
	r.Kubectl("wait", "crd", "--all", "--for=condition=Established")
	r.beside(filepath.Join(r.cluster.Root, "bin", "certmanager"))
	values := []string{"certificates.mode=cert-manager", "webhook.hostNetwork=true", "webhook.replicas=1"}
	r.apply(values...)
	require.NotNil(r, r.tenant.Roll(harness.App{Image: r.Image(5)}).Spec.Actor)
	require.Contains(r, r.helmTest(), "3 Certificates are ready")

	// Another duration has both certificates issued again.
	expiries := func() []string {
		return strings.Fields(r.Kubectl("get", "rollstampstatus", v1.StatusName, "-o", "jsonpath={..certificateExpiresAt}"))
	}
	before := expiries()
	r.underWrites(func() {
		for _, name := range []string{"rollstamp-webhook", "rollstamp-recorder"} {
			r.Kubectl("patch", "certificate", name, "--type=merge", "-p", `{"spec": {"duration": "1000h"}}`)
		}
		r.Eventually("both servers to have new certificates", func() bool {
			now := expiries()
			return len(now) == 2 && !slices.Contains(before, now[0]) && !slices.Contains(before, now[1])
		})
	})

	r.Kubectl("patch", "certificate", "rollstamp-recorder", "--type=merge", "-p", `{"spec": {"issuerRef": {"name": "missing"}}}`)
	r.Eventually("doctor to find the fault", func() bool {
		return strings.Contains(r.Rollstamp("doctor").Stdout, "cert-manager has trouble with Certificate rollstamp-recorder")
	})
	require.NotZero(r, r.Run("", r.Env.Helm, "test", "rollstamp").Code)
}
