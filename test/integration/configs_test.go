//go:build integration

package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const (
	secretValue = "hunter2-never-shown"
	// reload is the write that Reloader makes.
	reload = "STAKATER_SETTINGS_CONFIGMAP="
)

var reloaded = map[string]string{"reloader.stakater.com/auto": "true"}

func setMode(value string) string {
	return fmt.Sprintf(`kubectl patch configmap settings -p '{"data": {"mode": %q}}'`, value)
}

func TestRunSaysWhoUsesAConfigMapOrASecret(t *testing.T) {
	s := parallel(t)
	s.Kubectl("create", "configmap", "settings", "--from-literal=mode=slow", "--from-literal=other=1")
	s.Kubectl("create", "secret", "generic", "token", "--from-literal=token=old")
	s.Apply(app{Image: s.Image(1), ConfigMap: "settings"})
	s.Apply(app{Kind: "CronJob", Name: "nightly", Image: s.Image(1), ConfigMap: "settings"})
	for name, mount := range map[string]string{"file": ``, "sub": `, "subPath": "token"`} {
		s.Apply(app{Kind: "StatefulSet", Name: name, Image: s.Image(1)})
		s.Kubectl("patch", "sts/"+name, "-p", `{"spec": {"template": {"spec": {"volumes": [{"name": "v", "secret": {"secretName": "token"}}],
			"containers": [{"name": "app", "volumeMounts": [{"name": "v", "mountPath": "/v"`+mount+`}]}]}}}}`)
	}

	_, said := s.WrapScript(setMode(secretValue)).Exits(1)
	require.Contains(t, said, "configmap/settings is used by deployment/web: the pods keep the old value until a restart, since they have it in a variable. To restart the pods: kubectl rollout restart deployment/web -n "+s.Namespace)
	require.Contains(t, said, "configmap/settings is used by cronjob/nightly: the next run will see")
	require.NotContains(t, said, secretValue)

	secret := `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}, "stringData": {"token": "` + secretValue + `"}}`
	_, said = s.WrapApply(secret, "--allow-none").Exits(0)
	require.Contains(t, said, "secret/token is used by statefulset/file: the pods will see the new value in a mounted file")
	require.Contains(t, said, "secret/token is used by statefulset/sub: the pods keep the old value until a restart, since they have it in a subPath mount")
	require.NotContains(t, said, secretValue)

	for _, script := range []string{"kubectl label configmap settings team=shop", setMode("fast") + "; kubectl set image deploy/web cronjob/nightly app=" + s.Image(2)} {
		_, said = s.WrapScript(script, "--allow-none").Exits(0)
		require.NotContains(t, said, "is used by deployment/web")
	}
	_, said = s.WrapScript("kubectl create configmap spare", "--allow-none").Exits(0)
	require.Contains(t, said, "names configmap/spare in its pod template")

	s.Kubectl("create", "role", "configurer", "--verb=get,patch", "--resource=configmaps")
	s.Kubectl("create", "rolebinding", "configurer", "--role=configurer", "--user=ann")
	s.Eventually("the right to take effect", func() bool { return s.Run("", s.Env.Kubectl, "get", "cm/settings", "--as=ann").Code == 0 })
	_, said = s.WrapScript(setMode("slow"), "--allow-none", "--as=ann").Exits(0)
	require.Contains(t, said, "is not fully known, since you have no permission to list deployments")
}

func TestRunJudgesAReloadersRollout(t *testing.T) {
	for name, flags := range map[string][]string{"with the server": nil, "standalone": {"--standalone"}} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Kubectl("create", "configmap", "settings", "--from-literal=mode=slow")
			web := app{Image: s.Image(1), ConfigMap: "settings", Annotations: reloaded}
			s.Roll(web)

			running := s.WrapScript(setMode("fast"), flags...).Says("waiting for Reloader")
			s.Kubectl("set", "env", "deploy/web", reload+"1")
			records, said := running.Exits(0)
			require.EqualValues(t, 2, records[0].Spec.Generation)
			require.Contains(t, said, "restarted for the change of configmap/settings")

			// The workload is applied unchanged, and its last success must not pass for the restart, which fails.
			s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"=1s")
			manifest := s.WriteFiles(map[string]string{"web.json": web.JSON()}) + "/web.json"
			running = s.WrapScript(setMode("broken")+"; kubectl apply -f "+manifest, append(flags, "--undo-on-failure")...).Says("waiting for Reloader")
			s.Kubectl("delete", "configmap", "settings")
			s.Kubectl("set", "env", "deploy/web", reload+"2")
			running.Ends(v1.StateFailed)
			require.Contains(t, s.Kubectl("set", "env", "deploy/web", "--list"), reload+"2", "a reloader's write is not the command's to undo")
		})
	}
}

func TestRunTakesNeitherAPushNorAnEarlierRestartForAReloaders(t *testing.T) {
	s := parallel(t)
	s.Kubectl("create", "configmap", "settings", "--from-literal=mode=slow")
	s.Roll(app{Image: s.Image(1), ConfigMap: "settings", Annotations: reloaded})
	// Its own push after the change needs no restart.
	_, said := s.WrapScript(setMode("a") + "; kubectl set image deploy/web app=" + s.Image(2)).Exits(0)
	require.NotContains(t, said, "Reloader")

	direct := "kubectl --kubeconfig " + s.Env.Kubeconfig + " -n " + s.Namespace
	running := s.WrapScript(setMode("b") + "; " + direct + " set env deploy/web " + reload + "b; " + setMode("c")).Says("waiting for Reloader")
	s.Kubectl("set", "image", "deploy/web", "app="+harness.Broken)
	_, said = running.Exits(1)
	require.Contains(t, said, "Reloader is set to restart the pods, but no rollout began within 30 seconds; the pods keep the old value")
}

func TestASecondRestartDecidesOnlyWhileTheChangeStands(t *testing.T) {
	for name, c := range map[string]struct {
		then string
		want int
	}{"it stands": {"true", 0}, "someone has replaced it": {setMode("theirs"), 11}} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Kubectl("create", "configmap", "settings", "--from-literal=mode=slow")
			// The pods wait for a second ConfigMap, which keeps the first restart open.
			s.Apply(app{Image: s.Image(1), ConfigMap: "gate", Annotations: map[string]string{"configmap.reloader.stakater.com/reload": "settings"}})
			running := s.WrapScript(setMode("mine")).Says("waiting for Reloader")
			s.Kubectl("set", "env", "deploy/web", reload+"1")
			running.Says("waiting for rollout")
			s.Must(s.Script(".", c.then))
			s.Kubectl("set", "env", "deploy/web", reload+"2")
			s.Kubectl("create", "configmap", "gate")
			running.Exits(c.want)
		})
	}
}

func TestACommandThatPutsTheFormerValuesBackHasFailed(t *testing.T) {
	s := parallel(t)
	s.Kubectl("create", "configmap", "settings", "--from-literal=mode=slow")
	s.Roll(app{Image: s.Image(1), ConfigMap: "settings", Annotations: reloaded})
	restart := "kubectl --kubeconfig " + s.Env.Kubeconfig + " -n " + s.Namespace + " set env deploy/web " + reload
	_, said := s.WrapScript(setMode("bad") + "; " + restart + "1; sleep 3; " + setMode("slow") + "; " + restart + "2").Exits(10)
	require.Contains(t, said, "put the former values back")

	s.Kubectl("create", "role", "lister", "--verb=get,list,patch", "--resource=configmaps,deployments")
	s.Kubectl("create", "rolebinding", "lister", "--role=lister", "--user=ann")
	s.Eventually("the right to take effect", func() bool { return s.Run("", s.Env.Kubectl, "get", "cm/settings", "--as=ann").Code == 0 })
	_, said = s.WrapScript(setMode("fast"), "--allow-none", "--as=ann").Exits(1)
	require.Contains(t, said, "deployments cannot be watched")
}
