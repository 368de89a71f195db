package harness

import (
	"io"
	"net/http"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

// Metric is [Space.MetricIn] for a server's address.
func (s *Space) Metric(address, name string, labels ...string) float64 {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	require.NoError(s, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	return s.MetricIn(response.Body, name, labels...)
}

// APIServerMetric is [Space.MetricIn] for the cluster's API server.
func (s *Space) APIServerMetric(name string, labels ...string) float64 {
	s.Helper()
	return s.MetricIn(strings.NewReader(s.Kubectl("get", "--raw", "/metrics")), name, labels...)
}

// MetricIn sums the series that have all of some label values. A histogram gives its count.
func (s *Space) MetricIn(text io.Reader, name string, labels ...string) (sum float64) {
	s.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	require.NoError(s, err)
	for _, m := range families[name].GetMetric() {
		lacks := func(value string) bool {
			return !slices.ContainsFunc(m.GetLabel(), func(label *dto.LabelPair) bool { return label.GetValue() == value })
		}
		if !slices.ContainsFunc(labels, lacks) {
			sum += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return sum
}
