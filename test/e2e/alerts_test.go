//go:build e2e && full

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// The cluster's network is its own, so this port is free.
const prometheusAddress = "127.0.0.1:9090"

// alert has a real Prometheus evaluate the chart's rules on the servers' metrics.
func (r release) alert() {
	var rule struct{ Spec json.RawMessage }
	require.NoError(r, yaml.Unmarshal([]byte(r.helm("template", "rollstamp", r.chart(), "--kube-version=1.30.0",
		"--set", "metrics.alerts.enabled=true", "-s", "templates/alerts.yaml")), &rule))
	targets := strings.Fields(r.Kubectl("get", "pods", "-l", "app.kubernetes.io/name=rollstamp", "-o",
		`jsonpath={range .items[*]}"{.status.podIP}:{.spec.containers[0].ports[?(@.name=="metrics")].containerPort}" {end}`))
	folder := r.WriteFiles(map[string]string{"rules.yaml": string(rule.Spec), "prometheus.yaml": fmt.Sprintf(`{
		"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": ["rules.yaml"],
		"scrape_configs": [{"job_name": "rollstamp", "static_configs": [{"targets": [%s]}]}]}`, strings.Join(targets, ", "))})
	r.beside(os.Getenv("E2E_PROMETHEUS"), "--config.file", filepath.Join(folder, "prometheus.yaml"), "--storage.tsdb.path", folder, "--web.listen-address", prometheusAddress)

	client, err := api.NewClient(api.Config{Address: "http://" + prometheusAddress})
	require.NoError(r, err)
	holds := func(expression string) {
		r.Eventually(expression, func() bool {
			value, _, err := prometheusv1.NewAPI(client).Query(r.Context(), expression, time.Time{})
			return err == nil && len(value.(model.Vector)) > 0
		})
	}
	r.tenant.Roll(harness.App{Image: r.Image(6)})
	for _, name := range regexp.MustCompile(`rollstamp_\w+`).FindAllString(string(rule.Spec), -1) {
		holds(name)
	}
	// The volume is the machine's own disk, which may well be that full.
	holds(`absent(ALERTS{alertname!="RollstampVolumeFillingUp"})`)

	r.Kubectl("scale", "deploy/rollstamp-webhook", "--replicas=0")
	holds(`ALERTS{alertname="RollstampWebhookDown"}`)
	r.tenant.Apply(harness.App{Image: r.Image(7)})
	holds(`ALERTS{alertname="RollstampUnstampedWrites", alertstate="firing"}`)
	r.Kubectl("scale", "deploy/rollstamp-webhook", "--replicas=2")
	r.Kubectl("rollout", "status", "deploy/rollstamp-webhook")
	r.Eventually("all to be well", func() bool { return r.Rollstamp("doctor").Code == 0 })
}
