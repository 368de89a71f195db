package doctor

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// What a test can break for real is tested on a cluster. These faults take months, or another release.
func TestFaultsInTheServersStatus(t *testing.T) {
	in := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(d)) }
	for says, c := range map[string]struct {
		spoil func(*v1.RecorderStatus)
		check func(*checker, context.Context) finding
		want  level
	}{
		"the recorder's expires in 2d":      {func(r *v1.RecorderStatus) { r.CertificateExpiresAt = in(60 * time.Hour) }, (*checker).certificates, warning},
		"the recorder's expired 3h ago":     {func(r *v1.RecorderStatus) { r.CertificateExpiresAt = in(-3 * time.Hour) }, (*checker).certificates, failure},
		"it is 95s behind":                  {func(r *v1.RecorderStatus) { r.LagSeconds = 95 }, (*checker).recorder, failure},
		"cannot list pods":                  {func(r *v1.RecorderStatus) { r.ReadError = "cannot list pods: Forbidden" }, (*checker).recorder, failure},
		"yet to act on 3":                   {func(r *v1.RecorderStatus) { r.AwaitingController = 3 }, (*checker).controllers, warning},
		"catching up":                       {func(r *v1.RecorderStatus) { r.CaughtUp = false }, (*checker).recorder, failure},
		"200.0 MiB of 5.0 GiB are free":     {func(r *v1.RecorderStatus) { r.Storage.FreeBytes = 200 << 20 }, (*checker).disk, warning},
		"1.0 MiB of 5.0 GiB are free":       {func(r *v1.RecorderStatus) { r.Storage.FreeBytes = 1 << 20 }, (*checker).disk, failure},
		"is v1.2.0 and the recorder v1.1.0": {func(r *v1.RecorderStatus) { r.Version = "v1.1.0" }, (*checker).versions, warning},
	} {
		server := v1.ServerStatus{Version: "v1.2.0", CertificateExpiresAt: in(1000 * time.Hour)}
		e := &checker{
			dynamic: fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
				{Group: "cert-manager.io", Version: "v1", Resource: "certificates"}: "CertificateList",
			}),
			status: &v1.RollstampStatus{
				Installation: v1.Installation{Namespace: "rollstamp", Name: "rollstamp", Certificates: "existing"}, Webhook: server,
				Recorder: &v1.RecorderStatus{ServerStatus: server, CaughtUp: true, Storage: v1.StorageStatus{FreeBytes: 4 << 30, VolumeBytes: 5 << 30}},
			},
		}
		c.spoil(e.status.Recorder)
		f := c.check(e, t.Context())
		require.Equal(t, c.want, f.level, says)
		require.Contains(t, f.says, says)
		require.NotEmpty(t, f.fix, says)
	}
}

func TestOnlyANewerCLIIsSkew(t *testing.T) {
	for own, want := range map[string]bool{"v1.1.9": false, "v1.2.7": false, "1.2.0": false, "v1.3.0": true, "v2.0.0": true, "f29adab": true} {
		require.Equal(t, want, newer(own, "v1.2.0"), own)
	}
}
