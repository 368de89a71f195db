package configs

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestHowAPodUsesAChangedKey(t *testing.T) {
	const (
		volume = `volumes: [{name: v, configMap: {name: settings}}], `
		items  = `volumes: [{name: v, projected: {sources: [{configMap: {name: settings, items: [{key: mode, path: etc/m}, {key: other, path: o}]}}]}}], `
	)
	for spec, want := range map[string]Use{
		`containers: [{envFrom: [{configMapRef: {name: settings}}]}]`:                         {Named: true, Variable: true},
		`containers: [{envFrom: [{secretRef: {name: settings}}]}]`:                            {},
		`containers: [{env: [{valueFrom: {configMapKeyRef: {name: settings, key: mode}}}]}]`:  {Named: true, Variable: true},
		`containers: [{env: [{valueFrom: {configMapKeyRef: {name: settings, key: other}}}]}]`: {Named: true},
		volume + `containers: [{}]`:                                                                                                             {Named: true},
		volume + `containers: [{volumeMounts: [{name: v}]}]`:                                                                                    {Named: true, File: true},
		volume + `containers: [{volumeMounts: [{name: v, subPath: mode}]}]`:                                                                     {Named: true, SubPath: true},
		volume + `containers: [{volumeMounts: [{name: v, subPath: other}]}]`:                                                                    {Named: true},
		volume + `containers: [{volumeMounts: [{name: v, subPathExpr: $(FILE)}, {name: v}]}]`:                                                   {Named: true, SubPath: true, File: true},
		volume + `initContainers: [{volumeMounts: [{name: v}]}], containers: [{}]`:                                                              {Named: true, Init: true},
		volume + `initContainers: [{restartPolicy: Always, volumeMounts: [{name: v}]}]`:                                                         {Named: true, File: true},
		items + `containers: [{volumeMounts: [{name: v, subPath: etc}]}]`:                                                                       {Named: true, SubPath: true},
		items + `containers: [{volumeMounts: [{name: v, subPath: o}]}]`:                                                                         {Named: true},
		`volumes: [{name: v, secret: {secretName: settings}}], imagePullSecrets: [{name: settings}], containers: [{volumeMounts: [{name: v}]}]`: {},
	} {
		var pod corev1.PodSpec
		require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pod))
		require.Equal(t, want, useIn(&pod, Change{Kind: ConfigMap, Name: "settings", Keys: []string{"mode"}}), spec)
	}
}

func TestWhichAnnotationsAskForARestart(t *testing.T) {
	type annotations = map[string]string
	auto := annotations{"reloader.stakater.com/auto": "true"}
	for name, c := range map[string]struct {
		own, template annotations
		change        Change
		unused        bool
		want          string
	}{
		"none":                       {},
		"auto":                       {own: auto, want: "Reloader"},
		"auto, on the template":      {template: auto, want: "Reloader"},
		"auto, and unused":           {own: auto, unused: true},
		"auto, and ignored":          {own: auto, change: Change{Ignore: true}},
		"auto, and only now created": {own: auto, change: Change{Created: true}},
		"turned off on the workload": {own: annotations{"reloader.stakater.com/auto": "false"}, template: auto},
		"auto for the other kind":    {own: annotations{"configmap.reloader.stakater.com/auto": "true"}},
		"excluded":                   {own: annotations{"reloader.stakater.com/auto": "true", "secrets.exclude.reloader.stakater.com/reload": "a, token"}},
		"by a pattern, and unused":   {own: annotations{"secret.reloader.stakater.com/reload": "a, tok.*"}, unused: true, want: "Reloader"},
		"by another name":            {own: annotations{"secret.reloader.stakater.com/reload": "tok"}},
		"a search that matches":      {own: annotations{"reloader.stakater.com/search": "true"}, change: Change{Match: true}, want: "Reloader"},
		"a search that does not":     {own: annotations{"reloader.stakater.com/search": "true"}},
		"Wave":                       {own: annotations{"wave.pusher.com/update-on-config-change": "true"}, want: "Wave"},
	} {
		c.change.Kind, c.change.Name = Secret, "token"
		require.Equal(t, c.want, reloaderOf(c.own, c.template, c.change, Use{Named: !c.unused, Variable: !c.unused}), name)
	}
}
