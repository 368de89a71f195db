package controlplane

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// Name is that of the installation and of its namespace.
const Name = "rollstamp"

// MaxWaiters is low, so that a test can reach it.
const MaxWaiters = 50

// Server is one of Rollstamp's processes.
type Server struct {
	*Process
	// Address is where it serves TLS, and Metrics where it serves plain HTTP.
	Address, Metrics string
}

// Installation is Rollstamp as local processes.
type Installation struct {
	// Webhook is the first of the Replicas, and Recorder the first of the Recorders.
	Webhook, Recorder   Server
	Replicas, Recorders []Server
	// DB is the history file.
	DB string

	cluster *Cluster
}

// Wiring is how the servers are set up. Its zero value is one of each, on a new history file.
type Wiring struct {
	// Replicas is 1 unless set.
	Replicas int
	// These are the API server's URL for each of the two.
	ForWebhook, ForRecorder string
	// Postgres, if set, is where two recorders keep the history, under the name of Cluster.
	Postgres, Cluster string
	// DB, if set, is the history file that the recorder starts on.
	DB string
	// Kinds, if set, is the chart's value kinds as JSON.
	Kinds string
}

// Install applies the real chart, but for its pods and Services. The servers
// run here instead, with the tokens of the chart's service accounts.
func (c *Cluster) Install(ctx context.Context, program string, wiring Wiring) (*Installation, error) {
	in := &Installation{cluster: c, DB: cmp.Or(wiring.DB, filepath.Join(c.Dir, "rollstamp.db")), Recorders: make([]Server, 1), Replicas: make([]Server, max(wiring.Replicas, 1))}
	history, values := []string{"--db=" + in.DB}, []string(nil)
	if wiring.Postgres != "" {
		secret := filepath.Join(c.Dir, "postgres-url")
		if err := os.WriteFile(secret, []byte(wiring.Postgres), 0o600); err != nil {
			return nil, err
		}
		in.Recorders = make([]Server, 2)
		history, values = []string{"--postgres-url-file=" + secret, "--cluster-name=" + wiring.Cluster}, []string{"--set=recorder.postgres.secret=postgres"}
	}
	var common []string
	if wiring.Kinds != "" {
		common, values = []string{"--kinds=" + wiring.Kinds}, append(values, "--set-json=kinds="+wiring.Kinds)
	}
	services, err := place(ctx, in.Recorders, in.Replicas)
	if err != nil {
		return nil, err
	}
	if err := c.applyChart(ctx, services[1], values); err != nil {
		return nil, err
	}
	start := func(s *Server, name, component, cluster string, args ...string) error {
		token, err := c.run(ctx, "", "kubectl", "-n", Name, "create", "token", Name+"-"+component, "--duration=8760h")
		if err != nil {
			return err
		}
		kubeconfig, err := c.writeKubeconfig(name, strings.TrimSpace(token), cmp.Or(cluster, c.server))
		if err == nil {
			s.Process, err = c.Spawn(name, slices.Concat([]string{program, component, "--kubeconfig=" + kubeconfig, "--listen=" + s.Address, "--metrics-listen=" + s.Metrics}, common, args)...)
		}
		return err
	}
	for i := range in.Recorders {
		if err := start(&in.Recorders[i], fmt.Sprint("recorder-", i), "recorder", wiring.ForRecorder, append(history, "--rotation-delay=4s")...); err != nil {
			return nil, err
		}
	}
	for i := range in.Replicas {
		if err := start(&in.Replicas[i], fmt.Sprint("webhook-", i), "webhook", wiring.ForWebhook, "--recorder="+loopback(services[0]), fmt.Sprint("--max-waiters=", MaxWaiters)); err != nil {
			return nil, err
		}
	}
	in.Webhook, in.Recorder = in.Replicas[0], in.Recorders[0]
	return in, in.Await(ctx)
}

// Leader returns the recorder that holds the Lease, once one does.
func (in *Installation) Leader(ctx context.Context) (leader Server, err error) {
	if len(in.Recorders) == 1 {
		return in.Recorder, nil
	}
	err = in.cluster.await(ctx, "a leader", func(ctx context.Context) error {
		lease, err := in.cluster.Client.CoordinationV1().Leases(Name).Get(ctx, Name+"-leader", metav1.GetOptions{})
		for _, leader = range in.Recorders {
			if err != nil || leader.Address == *lease.Spec.HolderIdentity {
				return err
			}
		}
		return errors.New("nobody holds the Lease")
	})
	return leader, err
}

// LeasePosition is how far the recorder has noted its history to have come.
func (in *Installation) LeasePosition(ctx context.Context) (int, error) {
	lease, err := in.cluster.Client.CoordinationV1().Leases(Name).Get(ctx, Name+"-history", metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(lease.Annotations["rollstamp.dev/position"])
}

func (c *Cluster) applyChart(ctx context.Context, webhookPort int, values []string) error {
	manifests, err := c.run(ctx, "", "helm", append([]string{"template", Name, filepath.Join(c.programs.Root, "charts", "rollstamp"),
		"--namespace", Name, "--kube-version", programs.KubernetesVersion,
		"-s", "templates/registration.yaml", "-s", "templates/validation.yaml", "-s", "templates/rbac-servers.yaml", "-s", "templates/rbac-users.yaml"}, values...)...)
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
		for _, recorder := range in.Recorders {
			if err := recorder.ready(ctx); err != nil {
				return err
			}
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

func (s Server) ready(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Metrics+"/readyz", nil)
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
	return nil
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
