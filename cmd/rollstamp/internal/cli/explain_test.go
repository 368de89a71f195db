package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
)

// A real kubelet gives these answers only for a moment, while it restarts or collects a container.
func TestACrashsLogIsFoundWhileItsContainerRestarts(t *testing.T) {
	const gone, none = "unable to retrieve container logs for containerd://6283", "400"
	for name, answers := range map[string][]string{
		"not restarted":           {"boom", none},
		"restarted":               {"starting", "boom"},
		"restarted in between":    {"", "boom"},
		"an earlier one gone":     {"boom", gone},
		"only its file gone":      {"boom", `failed to try resolving symlinks in path "/var/log/pods/0.log": no such file or directory`},
		"gone, and crashes again": {gone, none, "", gone, "boom", gone},
	} {
		t.Run(name, func(t *testing.T) {
			next := make(chan string, len(answers))
			for _, answer := range answers {
				next <- answer
			}
			close(next)
			kubelet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				answer := <-next
				if answer == none {
					w.WriteHeader(http.StatusBadRequest)
				}
				fmt.Fprint(w, answer)
			}))
			defer kubelet.Close()
			core, err := typed.New(&rest.Config{Host: kubelet.URL})
			require.NoError(t, err)
			e := explanation{core: core, namespace: "shop"}
			e.addLog(t.Context(), v1.Problem{Type: v1.ProblemCrash, Pod: "web-1", Container: "app"}, keptLog{})
			require.Equal(t, "    The last lines of container app in web-1:\n    | boom\n", e.text.String())
		})
	}
}
