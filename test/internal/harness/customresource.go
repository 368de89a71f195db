package harness

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// InstallCRD defines a kind that takes any fields, and returns the function that removes it. No controller acts on it.
func (s *Space) InstallCRD(apiVersion, kind string) (remove func()) {
	s.Helper()
	at, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	name := at.GroupResource().String()
	s.Must(s.Run(fmt.Sprintf(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": %q},
		"spec": {"group": %q, "scope": "Namespaced", "names": {"kind": %q, "plural": %q},
			"versions": [{"name": %q, "served": true, "storage": true, "subresources": {"status": {}},
				"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`,
		name, at.Group, kind, at.Resource, at.Version), s.Env.Kubectl, "create", "-f", "-"))
	s.Eventually("the CRD to be served", func() bool { return s.Run("", s.Env.Kubectl, "get", name).Code == 0 })
	return func() { s.Kubectl("delete", "crd", name) }
}

// As is the manifest of a custom resource whose spec is that of the app's Deployment.
func (a App) As(apiVersion, kind string) string {
	return strings.Replace(a.JSON(), `"kind":"Deployment","apiVersion":"apps/v1"`, fmt.Sprintf(`"kind":%q,"apiVersion":%q`, kind, apiVersion), 1)
}

// SetStatus replaces an object's status, as its controller would.
func (s *Space) SetStatus(object, status string) {
	s.Helper()
	s.Kubectl("patch", object, "--subresource=status", "--type=json", "-p", `[{"op": "add", "path": "/status", "value": `+status+`}]`)
}
