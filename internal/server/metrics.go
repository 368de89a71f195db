package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/internal/version"
)

// NewRegistry returns a registry with the metrics that both servers export.
func NewRegistry(component string, keyring *keys.Keyring) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "rollstamp_build_info", Help: "The server's version.", ConstLabels: prometheus.Labels{"component": component, "version": version.String()},
	})
	build.Set(1)
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		Gauge("rollstamp_certificate_expiry_timestamp_seconds", "When the server's certificate runs out.",
			func() int64 { return Status(keyring).CertificateExpiresAt.Unix() }))
	return registry
}

// Gauge reads its value at each scrape.
func Gauge(name, help string, value func() int64) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
}

// MetricsHandler serves /metrics.
func MetricsHandler(registry prometheus.Gatherer) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

// Status is what either server reports of itself.
func Status(keyring *keys.Keyring) v1.ServerStatus {
	return v1.ServerStatus{Version: version.String(), CertificateExpiresAt: metav1.NewTime(keyring.TLS().Certificate.Leaf.NotAfter)}
}
