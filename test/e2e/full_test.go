//go:build e2e && full

package e2e

import (
	"os"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func init() {
	browserTests = map[string]func(*harness.Space){"the page shows pushes as they happen": testThePage}
	causeTests["Terraform with kubernetes_deployment_v1"] = terraformTest("terraform", deploymentInHCL)
	causeTests["Terraform with kubernetes_manifest"] = terraformTest("terraform", manifestInHCL)
	upgrade, reinstall := step{"upgrades under writes", release.upgrade}, step{"uninstalls and comes back", release.reinstall}
	restore, prune := step{"goes on from a backup on a new install", release.restore}, step{"prunes", release.prune}
	// The other steps need programs beside the cluster, or the released image in it, which only the one-node cluster gives.
	if os.Getenv("E2E_RELEASE") == "" {
		chartSteps = append(chartSteps, upgrade, reinstall, restore, prune)
		return
	}
	chartSteps = append(chartSteps, upgrade, step{"runs with cert-manager on the node's network", release.withCertManager}, reinstall, restore, prune,
		step{"moves to PostgreSQL and back", release.withPostgres}, step{"notifies", release.notify}, step{"alerts", release.alert},
		step{"upgrades from the last release in the middle of a rollout", release.upgradeFromRelease})
}
