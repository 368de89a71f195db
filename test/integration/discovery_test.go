//go:build integration

package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// listable returns what a tool that reads everything would read, by both forms of discovery.
func listable() (names []string) {
	for _, legacy := range []bool{false, true} {
		client := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config)
		client.UseLegacyDiscovery = legacy
		_, lists, _ := client.ServerGroupsAndResources()
		for _, list := range lists {
			for _, resource := range list.APIResources {
				verbs := sets.New(resource.Verbs...)
				if list.GroupVersion == v1.GroupVersion.String() && verbs.HasAny("list", "watch") {
					names = append(names, resource.Name)
				}
			}
		}
	}
	return names
}

func TestToolsThatReadEverythingLeaveTheHistoryAlone(t *testing.T) {
	s := parallel(t)
	require.Empty(t, listable())
	require.Regexp(t, `rolloutrecords +rollstamp.dev/v1 +true +RolloutRecord +\[?get\]?\s`, s.Kubectl("api-resources", "--api-group=rollstamp.dev", "-o", "wide"))
	require.Contains(t, s.Kubectl("get", "--raw", "/apis/rollstamp.dev/v1"), `"name":"rolloutrecords/claims"`)

	watching := s.Start("", env.Kubectl, "get", "rolloutrecords", "--watch")
	id := s.Roll(app{Image: s.Image(1)}).Name
	require.Contains(t, s.Kubectl("get", "rolloutrecords"), id)
	s.Eventually("the watch to show it", func() bool { return strings.Contains(watching.Stdout(), id) })
	require.Contains(t, s.Kubectl("explain", "rolloutrecords.spec"), "templateDigest")
}

func TestListAndWatchCanBeAdvertised(t *testing.T) {
	s := env.NewSpace(t)
	require.NotContains(t, s.Must(render(s, env.Helm)), "--advertise-list")
	require.Contains(t, s.Must(render(s, env.Helm, "--set", "webhook.advertiseList=true")), "- --advertise-list\n")
	restart := func(flags ...string) {
		installation.Webhook.Kill()
		require.NoError(t, errors.Join(installation.Webhook.Start(flags...), installation.Await(t.Context())))
		// The API server reads aggregated discovery again once a minute, or when its APIService changes.
		s.Kubectl("annotate", "apiservice", "v1.rollstamp.dev", "--overwrite", fmt.Sprint("flags=", len(flags)))
		s.Eventually("discovery to change", func() bool { return len(listable()) == 2*len(flags) })
	}
	defer restart()
	restart("--advertise-list")
}
