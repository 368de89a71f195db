package ui

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestAnIDIsFoundAsALogPrintsIt(t *testing.T) {
	const id = "01maqc716yw4tcqnh1be5nqeqx"
	for text, want := range map[string]string{
		id: id, "01MAQC716YW4TCQNH1BE5NQEQX": id, `{"id":"` + id + `"},`: id, "[" + id + "].": id, "rollout_" + id: id, "\x1b[1m" + id + "\x1b[0m": id, `done\n` + id: id,
		"(rollout 01maqc716y...):": id[:10], "`01maqc71…`": id[:8], "rolloutrecord.rollstamp.dev/" + id: id,
	} {
		require.Equal(t, []string{want}, parseSearch(text).ids, text)
	}
	for _, text := range []string{"", "web", "01ma", "10:01:02", "checkout-service-production"} {
		require.Empty(t, parseSearch(text).ids, text)
	}
}

func TestWhatATextNames(t *testing.T) {
	r := v1.RolloutRecord{
		Spec: v1.RolloutRecordSpec{
			Workload: v1.WorkloadReference{Kind: "Deployment", Name: "web"}, Images: []string{"registry.example.com:5000/acme/storefront:1.2"},
			Actor: &v1.Actor{Username: "system:serviceaccount:ci:deployer"},
		},
		Status: v1.RolloutRecordStatus{
			Claims: v1.Claims{v1.ClaimCommit: "4e1a9c2f00"}, Ran: []v1.RunningImage{{Image: "registry.example.com:5000/acme/storefront:1.2", Digest: "sha256:9f2c41d07a3e55"}},
		},
	}
	r.Namespace = "shop"
	person := v1.RolloutRecord{Spec: v1.RolloutRecordSpec{Actor: &v1.Actor{Username: "Zoë O'Neill"}}}
	const web, deployer, commit = "workload deployment/web", "actor ci:deployer", "commit 4e1a9c2f00"
	for text, want := range map[string][]string{
		"web": {web}, "WE": {web}, "deploy/web": {web}, `"deployment.apps/web"`: {web}, "shop/web": {web}, "sts/web": nil, "we are down": nil, "web is down": {web},
		"ci:deployer": {deployer}, "system:serviceaccount:ci:deployer": {deployer}, "deployer": {deployer}, "zoë o'neill": {"actor Zoë O'Neill"},
		"storefront": {"image registry.example.com:5000/acme/storefront"}, "storefront:1.2": {"image registry.example.com:5000/acme/storefront:1.2"}, "storefront:1.3": nil,
		"sha256:9f2c41d07a3e": {"image sha256:9f2c41d07a3e"}, "4E1A": {commit}, "(4e1a9c2)": {commit}, "4e1b": nil, "...": nil,
	} {
		var got []string
		for _, m := range arrange(parseSearch(text).matches([]v1.RolloutRecord{r, r, person})) {
			got = append(got, fmt.Sprint(m.Type, " ", m.Value))
		}
		require.Equal(t, want, got, text)
	}
}
