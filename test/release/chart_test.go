//go:build integration

package release

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// settings has another value for each of the chart's, under the values without which it has no effect.
var settings = map[string]string{
	"": `image.repository=other image.tag=2 image.pullPolicy=Never imagePullSecrets[0].name=registry certificates.mode=cert-manager
		webhook.replicas=3 webhook.hostNetwork=true webhook.port=9443 webhook.metricsPort=9444 webhook.maxWaiters=5
		webhook.resources.limits.cpu=1 webhook.priorityClassName=high webhook.nodeSelector.pool=a webhook.tolerations[0].key=a
		webhook.affinity.podAffinity.a=b webhook.podAnnotations.a=b
		recorder.postgres.secret=db recorder.storage.size=9Gi recorder.storage.className=fast recorder.retention.age=400d
		recorder.retention.size=4Gi recorder.networkPolicy=false
		recorder.resources.limits.cpu=1 recorder.priorityClassName=high recorder.nodeSelector.pool=a recorder.tolerations[0].key=a
		recorder.affinity.podAffinity.a=b recorder.podAnnotations.a=b
		notifications.events=false metrics.serviceMonitor.enabled=true metrics.alerts.enabled=true
		logging.format=text logging.verbosity=2 podSecurityContext.runAsUser=1000`,
	"certificates.mode=cert-manager": "certificates.issuerRef.name=own",
	"certificates.mode=existing,certificates.webhookSecret=a,certificates.recorderSecret=b": "certificates.webhookSecret=c certificates.recorderSecret=c",
	"recorder.postgres.secret=db": "recorder.postgres.key=url recorder.postgres.cluster=eu recorder.postgres.replicas=3 recorder.postgres.migrate=true",
	"notifications.sinks[0].name=a,notifications.sinks[0].type=slack,notifications.sinks[0].secret=a": `notifications.sinks[0].name=b
		notifications.sinks[0].type=cloudevents notifications.sinks[0].secret=b notifications.sinks[0].namespaces[0]=shop notifications.sinks[0].states[0]=Failed`,
	"metrics.serviceMonitor.enabled=true": "metrics.serviceMonitor.interval=5s metrics.serviceMonitor.labels.a=b",
	"metrics.alerts.enabled=true":         "metrics.alerts.labels.a=b",
}

func chart() string { return filepath.Join(tools.Root, "charts", "rollstamp") }

// render returns the chart's objects by kind and name.
func (r release) render(flags ...string) map[string]string {
	rendered := r.Must(r.Run("", r.Env.Helm, append([]string{"template", "rollstamp", chart(), "--kube-version", programs.KubernetesVersion}, flags...)...))
	objects := map[string]string{}
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var object metav1.PartialObjectMetadata
		require.NoError(r, yaml.Unmarshal([]byte(document), &object))
		objects[object.Kind+"/"+object.Name] = strings.TrimSpace(document)
	}
	return objects
}

func TestTheChartsDefaults(t *testing.T) {
	withEachRelease(t, func(r release) {
		// How much the pods ask for is tuning, and no promise.
		r.requireKept("values.yaml", r.Must(r.Run("", r.Env.Helm, "show", "values", chart())), func(t testing.TB, text string) []string {
			return slices.DeleteFunc(values(t, text), func(fact string) bool { return strings.Contains(fact, ".resources.") })
		})
		r.render("-f", r.path("values.yaml"), "--set", "global.a=b,enabled=true")
	})
}

// A value that the schema still takes is lost all the same if no template reads it.
func TestEachChartValueStillHasItsEffect(t *testing.T) {
	withEachRelease(t, func(r release) {
		var facts []string
		for name := range r.render() {
			facts = append(facts, "by default there is "+name)
		}
		for base, others := range settings {
			before := r.render("--set", base)
			for setting := range strings.FieldsSeq(others) {
				after, stated := r.render("--set", base, "--set", setting), len(facts)
				for name := range after {
					if after[name] != before[name] {
						facts = append(facts, setting+" changes "+name)
					}
				}
				for name := range before {
					if after[name] == "" {
						facts = append(facts, setting+" removes "+name)
					}
				}
				require.Greater(r, len(facts), stated, "%s has no effect", setting)
			}
		}
		r.requireListed("chart.txt", facts)
	})
}
