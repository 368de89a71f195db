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

// Metrics returns what the server at an address exports, by name.
func (s *Space) Metrics(address string) map[string]*dto.MetricFamily {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	require.NoError(s, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	return s.parseMetrics(response.Body)
}

// Metric sums a server's series that have all of some label values. A histogram gives its count.
func (s *Space) Metric(address, name string, labels ...string) float64 {
	s.Helper()
	return sum(s.Metrics(address)[name], labels)
}

// APIServerMetric is [Space.Metric] for the cluster's API server.
func (s *Space) APIServerMetric(name string, labels ...string) float64 {
	s.Helper()
	return sum(s.parseMetrics(strings.NewReader(s.Kubectl("get", "--raw", "/metrics")))[name], labels)
}

func (s *Space) parseMetrics(text io.Reader) map[string]*dto.MetricFamily {
	s.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	require.NoError(s, err)
	return families
}

func sum(family *dto.MetricFamily, labels []string) (total float64) {
	for _, m := range family.GetMetric() {
		lacks := func(value string) bool {
			return !slices.ContainsFunc(m.GetLabel(), func(label *dto.LabelPair) bool { return label.GetValue() == value })
		}
		if !slices.ContainsFunc(labels, lacks) {
			total += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return total
}
