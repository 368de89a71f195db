package workload

import (
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestWhatOnlyRestarts(t *testing.T) {
	const image = "spec.containers[app].image"
	for path, want := range map[string]bool{
		"spec.containers[app].env[STAKATER_SETTINGS_CONFIGMAP]":          true,
		"spec.containers[app].env[STAKATER_SETTINGS_CONFIGMAP].value":    true,
		"metadata.annotations[reloader.stakater.com/last-reloaded-from]": true,
		"metadata.annotations[vso.secrets.hashicorp.com/restartedAt]":    true,
		"metadata.annotations[operator.1password.io/last-restarted]":     true,
		"metadata.annotations[cattle.io/timestamp]":                      true,
		"metadata.annotations.restartedAt":                               true,
		"metadata.annotations[checksum/config]":                          false,
		"metadata.annotations[sidecar.istio.io/inject]":                  false,
		"spec.containers[app].env[MODE].value":                           false,
		"spec.restartPolicy":                                             false,
		"(3 more)":                                                       false,
	} {
		require.Equal(t, want, OnlyRestarts(&v1.RolloutRecordSpec{Cause: v1.CauseTemplate, ChangedPaths: []string{path}}), path)
		require.False(t, OnlyRestarts(&v1.RolloutRecordSpec{Cause: v1.CauseTemplate, ChangedPaths: []string{path, image}}), path)
	}
	require.False(t, OnlyRestarts(&v1.RolloutRecordSpec{Cause: v1.CauseTemplate}), "what it changed is not known")
}
