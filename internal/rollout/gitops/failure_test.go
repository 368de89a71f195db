package gitops

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestWhatANamespaceIsToldOfAFailure(t *testing.T) {
	exists := func(name string) bool { return slices.Contains([]string{"shop", "bank", "default"}, name) }
	here := Audience{"shop", &Application{Namespace: "flux-system", Destination: "shop"}, exists}
	for message, want := range map[string]string{
		"Deployment/shop/web dry-run failed (Invalid): the default is 1":             "Deployment/shop/web dry-run failed (Invalid): the default is 1",
		"cannot read https://bot:hunter2@git.example.com/base: deploy/base is amiss": "cannot read https://git.example.com/base: deploy/base is amiss",
		"Deployment/bank/vault dry-run failed":                                       Withheld,
		"Deployment/gone/vault not found":                                            Withheld,
		`namespaces "secret-project" not found`:                                      Withheld,
		`error when patching: Name: "vault", Namespace: "bank"`:                      Withheld,
		"timeout waiting for [bank/vault]":                                           Withheld,
		"Secret/shop/db is invalid\nSecret/bank/vault is invalid":                    "Secret/shop/db is invalid",
	} {
		require.Equal(t, want, here.Tell(fluxFailure(message)), message)
	}

	both := here
	both.Application = &Application{Destination: "shop", Resources: []Resource{{Namespace: "bank"}}}
	require.Equal(t, Withheld, both.Tell(fluxFailure("vault.yaml is malformed")))
	require.Equal(t, "Secret/shop/db is invalid", both.Tell(fluxFailure("Secret/shop/db is invalid")))
}

func TestTheChartTrustsTheUsualOnes(t *testing.T) {
	text, err := os.ReadFile("../../../charts/rollstamp/values.yaml")
	require.NoError(t, err)
	var values struct{ GitOps Trust }
	require.NoError(t, yaml.Unmarshal(text, &values))
	require.Equal(t, UsualTrust, values.GitOps)
}
