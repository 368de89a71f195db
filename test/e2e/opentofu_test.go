//go:build e2e

package e2e

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const (
	providerInHCL = `
terraform {
  required_providers {
    kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
  }
}
variable "image" {}
variable "namespace" {}
`
	deploymentInHCL = `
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
}
`
	manifestInHCL = `
resource "kubernetes_manifest" "web" {
  manifest = {
    apiVersion = "apps/v1"
    kind       = "Deployment"
    metadata   = { name = "web", namespace = var.namespace }
    spec = {
      selector = { matchLabels = { app = "web" } }
      template = {
        metadata = { labels = { app = "web" } }
        spec     = { containers = [{ name = "app", image = var.image }] }
      }
    }
  }
}
`
)

// terraformTest runs tofu or terraform on a resource, with nothing set for Rollstamp's sake.
func terraformTest(program, resource string) func(*harness.Space) {
	return func(s *harness.Space) {
		installed := os.Getenv("E2E_TERRAFORM")
		command := []string{filepath.Join(installed, "bin", program), "-chdir=" + s.WriteFiles(map[string]string{"main.tf": providerInHCL + resource})}
		s = s.With("KUBE_CONFIG_PATH="+s.Env.Kubeconfig, "TF_VAR_namespace="+s.Namespace, "CHECKPOINT_DISABLE=1")
		plain := func(image string, args ...string) {
			s.Helper()
			s.Must(s.With("TF_VAR_image="+image).Command("", command[0], append(command[1:], args...)...).Result())
		}
		wrapped := func(image string, args ...string) *harness.Running {
			return s.With("TF_VAR_image="+image, "KUBECONFIG=", "HOME="+s.TempDir()).Wrap("", append([]string{"--", command[0], command[1]}, args...)...)
		}
		apply := func(image string, code int) {
			s.Helper()
			records, _ := wrapped(image, "apply", "-auto-approve").Exits(code)
			require.Equal(s, []string{image}, records[0].Spec.Images)
			require.NotNil(s, records[0].Spec.Actor)
		}
		plain("", "init", "-plugin-dir="+filepath.Join(installed, "plugins"))
		apply(s.Image(1), 0)
		plain(s.Image(1), "plan", "-detailed-exitcode")
		require.NotContains(s, s.Kubectl("get", "deploy/web", "-o", "json"), v1.AnnotationID)

		// Someone else's write leaves a stamp. An apply with nothing else to change at most takes that off.
		s.Kubectl("patch", "deploy/web", "-p", `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}`)
		s.Kubectl("patch", "deploy/web", "--type=json", "-p", `[{"op": "remove", "path": "/spec/template/metadata/annotations"}]`)
		s.ID(s.Kubectl("get", "deploy/web", "-o", "json"))
		apply(s.Image(1), 0)
		plain(s.Image(1), "plan", "-detailed-exitcode")

		// The second apply only reads.
		const malformed = "localhost/Not:A:Name"
		apply(malformed, 10)
		apply(malformed, 10)
		plain(malformed, "plan", "-detailed-exitcode")
		_, said := wrapped(s.Image(2), "plan").Exits(1)
		require.Contains(s, said, "only read deployment/web")
	}
}
