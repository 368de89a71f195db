package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// Name is that of the installation and of its namespace.
const Name = "rollstamp"

// MaxWaiters is low, so that a test can reach it.
const MaxWaiters = 50

// Installation is Rollstamp as two local processes.
type Installation struct {
	Webhook, Recorder *Process
	// WebhookAddress and RecorderAddress are where they listen.
	WebhookAddress, RecorderAddress string
	// WebhookMetrics and RecorderMetrics are where they serve plain HTTP.
	WebhookMetrics, RecorderMetrics string
	// DB is the history file.
	DB string

	cluster *Cluster
}

// Install applies the real chart, but for its pods and Services. The servers
// run here instead, with the tokens of the chart's service accounts.
func (c *Cluster) Install(ctx context.Context, server string) (*Installation, error) {
	ports, err := freePorts(ctx, 4)
	if err != nil {
		return nil, err
	}
	in := &Installation{
		cluster: c, WebhookAddress: loopback(ports[0]), RecorderAddress: loopback(ports[1]),
		RecorderMetrics: loopback(ports[2]), WebhookMetrics: loopback(ports[3]),
		DB: filepath.Join(c.Dir, "rollstamp.db"),
	}
	if err := c.applyChart(ctx, ports[0]); err != nil {
		return nil, err
	}
	start := func(component string, args ...string) (*Process, error) {
		token, err := c.run(ctx, "", "kubectl", "-n", Name, "create", "token", Name+"-"+component, "--duration=8760h")
		if err != nil {
			return nil, err
		}
		kubeconfig, err := c.writeKubeconfig(component, strings.TrimSpace(token))
		if err != nil {
			return nil, err
		}
		return c.spawn(component, append([]string{server, component, "--kubeconfig=" + kubeconfig}, args...)...)
	}
	if in.Recorder, err = start("recorder", "--db="+in.DB, "--listen="+in.RecorderAddress, "--metrics-listen="+in.RecorderMetrics, "--rotation-delay=4s"); err != nil {
		return nil, err
	}
	if in.Webhook, err = start("webhook", "--listen="+in.WebhookAddress, "--metrics-listen="+in.WebhookMetrics,
		"--recorder="+in.RecorderAddress, fmt.Sprint("--max-waiters=", MaxWaiters)); err != nil {
		return nil, err
	}
	return in, in.Await(ctx)
}

func (c *Cluster) applyChart(ctx context.Context, webhookPort int) error {
	manifests, err := c.run(ctx, "", "helm", "template", Name, filepath.Join(c.programs.Root, "charts", "rollstamp"),
		"--namespace", Name, "--kube-version", programs.KubernetesVersion,
		"-s", "templates/registration.yaml", "-s", "templates/validation.yaml", "-s", "templates/rbac-servers.yaml", "-s", "templates/rbac-users.yaml")
	if err != nil {
		return err
	}
	if _, err := c.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Name}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	if _, err := c.Client.CoreV1().Services(Name).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: Name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "127.0.0.1"},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err = c.run(ctx, strings.ReplaceAll(manifests, "port: 443", fmt.Sprint("port: ", webhookPort)), "kubectl", "create", "-f", "-")
	return err
}

// Await returns once writes are stamped and questions are answered.
func (in *Installation) Await(ctx context.Context) error {
	c := in.cluster
	return c.await(ctx, "Rollstamp", func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+in.RecorderMetrics+"/readyz", nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return errors.Join(err, errors.New("the recorder is not ready"))
		}
		api := c.Client.Discovery().RESTClient()
		if err := api.Get().AbsPath("/apis/rollstamp.dev/v1/rolloutrecords").Param("limit", "1").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		status, err := api.Get().AbsPath("/apis/rollstamp.dev/v1/rollstampstatuses/cluster").MaxRetries(0).DoRaw(ctx)
		if err != nil || bytes.Contains(status, []byte(`"unregistered"`)) {
			return errors.Join(err, errors.New("the registration is not complete"))
		}
		reply, err := api.Post().AbsPath("/apis/apps/v1/namespaces/default/deployments").Param("dryRun", "All").Body([]byte(probe)).DoRaw(ctx)
		if err == nil && !bytes.Contains(reply, []byte(`"answered"`)) {
			err = errors.New("the webhook is not called")
		}
		return err
	})
}

const probe = `{"apiVersion": "apps/v1", "kind": "Deployment",
	"metadata": {"generateName": "probe-", "annotations": {"rollstamp.dev/probe": ""}},
	"spec": {"selector": {"matchLabels": {"a": "b"}},
		"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}}}}`

func (c *Cluster) run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.program(program), args...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "cache"))
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return string(output), nil
}
