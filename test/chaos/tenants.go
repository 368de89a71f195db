package main

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// tenants take turns at one namespace's name. Each creates a workload and leaves.
type tenants struct {
	*round
	name  string
	stays []stay
}

// stay is a workload, the namespace that it was created in, and when.
type stay struct {
	workload, namespace types.UID
	at                  time.Time
}

// comeAndGo goes on after any error, since the API server is sometimes down.
func (t *tenants) comeAndGo(ctx context.Context) {
	namespaces := t.cluster.Client.CoreV1().Namespaces()
	manifest := []byte(harness.App{Image: "localhost/app:v1", Replicas: new(int32(0))}.JSON())
	for sleep(ctx, 200*time.Millisecond) == nil {
		namespace, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.name}}, metav1.CreateOptions{})
		var created appsv1.Deployment
		if err == nil && t.cluster.Client.AppsV1().RESTClient().Post().Namespace(t.name).Resource("deployments").Body(manifest).Do(ctx).Into(&created) == nil {
			t.stays = append(t.stays, stay{workload: created.UID, namespace: namespace.UID, at: time.Now()})
		}
		_ = namespaces.Delete(ctx, t.name, metav1.DeleteOptions{}) // it is tried again until the name is free
	}
}

// check allows a record to have no namespace only where a fault may have kept that from the recorder.
func (t *tenants) check(ctx context.Context) error {
	records, err := t.list(ctx, t.name)
	for _, s := range t.stays {
		t.report.count("namespaces that reused a name")
		for _, r := range records {
			filed := r.Spec.Workload.NamespaceUID
			excused := filed == "" && len(t.struck.during(s.at, s.at.Add(deadline), blind...)) > 0
			if r.Spec.Workload.UID == s.workload && filed != s.namespace && !excused {
				t.report.violate(ownTenant, "%s is of namespace %s, and was filed under %q", r.Name, s.namespace, filed)
			}
		}
	}
	return err
}
