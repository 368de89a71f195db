package fastjson

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAMicroTimeReadsAsWithItsOwnMethod(t *testing.T) {
	type times struct {
		At      metav1.MicroTime  `json:"at"`
		Pointer *metav1.MicroTime `json:"pointer"`
	}
	for _, value := range []string{`"2026-03-01T10:00:00.000123Z"`, `"2026-03-01T10:00:00.000000+02:00"`, `null`, `"yesterday"`, `""`, `7`} {
		raw := []byte(`{"at": ` + value + `, "pointer": ` + value + `}`)
		var want, got times
		if json.Unmarshal(raw, &want) != nil {
			require.Error(t, Unmarshal(raw, &got), value)
			continue
		}
		require.NoError(t, Unmarshal(raw, &got), value)
		require.Equal(t, want, got, value)
	}
}
