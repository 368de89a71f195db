//go:build e2e

package e2e

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const deploymentInHCL = `
terraform {
  required_providers {
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
  }
}
variable "image" {}
variable "namespace" {}
resource "kubernetes_deployment_v1" "web" {
  wait_for_rollout = false
  metadata {
    name      = "web"
    namespace = var.namespace
  }
  spec {
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        container {
          name  = "app"
          image = var.image
        }
      }
    }
  }
  lifecycle { ignore_changes = [metadata[0].annotations] }
}
`

// testOpenTofu applies a good image, the same, a bad one and the same. An apply with nothing to change only reads.
func testOpenTofu(s *harness.Space) {
	installed := os.Getenv("E2E_OPENTOFU")
	tofu := []string{filepath.Join(installed, "bin", "tofu"), "-chdir=" + s.WriteFiles(map[string]string{"main.tf": deploymentInHCL})}
	s = s.With("KUBE_CONFIG_PATH="+s.Env.Kubeconfig, "TF_VAR_namespace="+s.Namespace)
	s.Must(s.Command("", tofu[0], tofu[1], "init", "-plugin-dir="+filepath.Join(installed, "plugins")).Result())
	run := func(image string, args ...string) *harness.Running {
		return s.With("TF_VAR_image="+image).Wrap("", append([]string{"--", tofu[0], tofu[1]}, args...)...)
	}
	for _, step := range []struct {
		image string
		code  int
	}{{s.Image(1), 0}, {s.Image(1), 0}, {"localhost/Not:A:Name", 10}, {"localhost/Not:A:Name", 10}} {
		run(step.image, "apply", "-auto-approve").Exits(step.code)
	}
	_, said := run(s.Image(2), "plan").Exits(1)
	require.Contains(s, said, "only read deployment/web")
}
