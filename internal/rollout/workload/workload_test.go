package workload

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func shape(t *testing.T, spec string) Shape {
	t.Helper()
	raw, err := yaml.YAMLToJSON([]byte("{spec: {" + spec + "}}"))
	require.NoError(t, err)
	w, err := Parse(deployment, raw)
	require.NoError(t, err)
	return w.Spec.Shape
}

func container(members string) string { return "template: {spec: {containers: [{" + members + "}]}}" }

func TestSpellingsOfOneSpec(t *testing.T) {
	for a, b := range map[string]string{
		container(`resources: {limits: {memory: 1Gi}}`):                 container(`resources: {limits: {memory: "1073741824"}}`),
		container(`resources: {requests: {cpu: 500m}}`):                 container(`resources: {requests: {cpu: "0.5"}}`),
		container(`resources: {limits: {memory: 1000Ki}}`):              container(`resources: {limits: {memory: 1024k}}`),
		`template: {spec: {volumes: [{emptyDir: {sizeLimit: 1Ki}}]}}`:   `template: {spec: {volumes: [{emptyDir: {sizeLimit: "1024"}}]}}`,
		`template: {metadata: {creationTimestamp: null}, spec: {a: 1}}`: `template: {spec: {a: 1}}`,
	} {
		require.Equal(t, shape(t, a), shape(t, b), a)
	}
}

func TestWhatAWriteChanged(t *testing.T) {
	const plain, restarted = `template: {metadata: {labels: {a: b}}}`, `template: {metadata: {labels: {a: b}, annotations: {kubectl.kubernetes.io/restartedAt: now}}}`
	for _, c := range []struct {
		before, after string
		want          Changes
	}{
		{container(`env: [{name: A, value: 1Gi}]`), container(`env: [{name: A, value: "1073741824"}]`), Changes{ChangeTemplate}},
		{container(`name: a`), container(`name: a, fieldOfTomorrow: true`), Changes{ChangeTemplate}},
		{container(`name: a`), container(`name: a, securityContext: {}`), Changes{ChangeTemplate}},
		{plain, restarted, Changes{ChangeRestart}},
		{plain, restarted + `, replicas: 2`, Changes{ChangeRestart, ChangeReplicas}},
		{plain, plain + `, minReadySeconds: 5`, nil},
	} {
		before, after := shape(t, c.before), shape(t, c.after)
		require.NotEqual(t, before.Digest, after.Digest, c.after)
		require.Equal(t, c.want, after.ChangesFrom(before), c.after)
	}
}

func TestARevisionMatchesItsTemplate(t *testing.T) {
	revision, err := TemplateShape([]byte(`{"$patch": "replace", "metadata": {"labels": {"a": "b", "pod-template-hash": "123"}}}`))
	require.NoError(t, err)
	require.Equal(t, shape(t, `template: {metadata: {labels: {a: b}}}`).Template, revision.Template)
}

// Digests are stored in stamps and in the history. If they moved, every workload would seem to have changed.
func TestDigestsAreStable(t *testing.T) {
	require.Equal(t, "_n_7TqRsf7bllANewmAi0A", shape(t, container(`image: "a<b", resources: {limits: {memory: 1Gi}}`)).Template)
}
