// Package controlplane runs a real etcd, API server, controller manager and
// scheduler on loopback, with simulated nodes. It needs no root and no containers.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollstamp/rollstamp/test/internal/kubelet"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// Cluster is a running control plane.
type Cluster struct {
	// Dir holds its data, credentials and logs.
	Dir string
	// Kubeconfig, Config and Client are an administrator's.
	Kubeconfig                   string
	Config                       *rest.Config
	Client                       kubernetes.Interface
	APIServer, ControllerManager *Process
	// Etcd is the URL of its store.
	Etcd string

	programs    programs.Set
	server      string
	processes   []*Process
	controllers []*Process
	stopKubelet context.CancelFunc
}

// Start returns once pods can run. The cluster has two nodes.
func Start(ctx context.Context, set programs.Set, dir string) (*Cluster, error) {
	c := &Cluster{Dir: dir, programs: set}
	var kubeletContext context.Context
	kubeletContext, c.stopKubelet = context.WithCancel(context.WithoutCancel(ctx))
	err := c.startAPIServer(ctx)
	if err == nil {
		go kubelet.Run(kubeletContext, c.Client)
		err = c.startControllers(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop ends every process. It leaves the folder.
func (c *Cluster) Stop() {
	c.stopKubelet()
	for _, p := range slices.Backward(c.processes) {
		p.Kill()
	}
}

// StopControllers leaves only etcd and the API server running.
func (c *Cluster) StopControllers() {
	c.stopKubelet()
	for _, p := range c.controllers {
		p.Kill()
	}
}

func (c *Cluster) program(name string) string { return filepath.Join(c.programs.Folder, name) }

func (c *Cluster) startAPIServer(ctx context.Context) error {
	ports, err := reservePorts(3)
	if err != nil {
		return err
	}
	etcd, peers, token := "http://"+loopback(ports[0]), "http://"+loopback(ports[1]), rand.Text()
	c.Etcd, c.server = etcd, "https://"+loopback(ports[2])
	c.Kubeconfig, err = c.writeKubeconfig("admin", token, c.server)
	if err := errors.Join(err, c.writeCertificate("apiserver"), c.writeCertificate("front-proxy"), c.writeCertificate("service-accounts"),
		os.WriteFile(filepath.Join(c.Dir, "tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600)); err != nil {
		return err
	}
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig); err != nil {
		return err
	}
	c.Config.QPS = -1
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}

	if _, err := c.Spawn("etcd", c.programs.Etcd, "--data-dir=etcd", "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers); err != nil {
		return err
	}
	if c.APIServer, err = c.Spawn("kube-apiserver", c.program("kube-apiserver"),
		"--etcd-servers="+etcd, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", ports[2]),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=apiserver.crt", "--tls-private-key-file=apiserver.key", "--client-ca-file=apiserver.crt",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=service-accounts.key", "--service-account-signing-key-file=service-accounts.key",
		"--proxy-client-cert-file=front-proxy.crt", "--proxy-client-key-file=front-proxy.key",
		"--requestheader-client-ca-file=front-proxy.crt", "--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-"); err != nil {
		return err
	}
	return c.AwaitAPIServer(ctx)
}

// AwaitAPIServer returns once the API server is ready.
func (c *Cluster) AwaitAPIServer(ctx context.Context) error {
	return c.await(ctx, "kube-apiserver", func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

func (c *Cluster) startControllers(ctx context.Context) error {
	common := []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}
	// The simulated nodes send no heartbeats.
	if _, err := c.Spawn("kube-controller-manager", slices.Concat([]string{c.program("kube-controller-manager"),
		"--service-account-private-key-file=service-accounts.key", "--root-ca-file=apiserver.crt", "--flex-volume-plugin-dir=volume-plugins",
		"--node-monitor-grace-period=8760h", "--node-startup-grace-period=8760h"}, common)...); err != nil {
		return err
	}
	if _, err := c.Spawn("kube-scheduler", append([]string{c.program("kube-scheduler")}, common...)...); err != nil {
		return err
	}
	c.controllers = slices.Clone(c.processes[len(c.processes)-2:])
	c.ControllerManager = c.controllers[0]
	for _, name := range []string{"node-1", "node-2"} {
		if _, err := c.Client.CoreV1().Nodes().Create(ctx, kubelet.NewNode(name), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return c.await(ctx, "kube-controller-manager", func(ctx context.Context) error {
		for _, name := range []string{"node-1", "node-2"} {
			if node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err != nil || len(node.Spec.Taints) > 0 {
				return errors.Join(err, errors.New(name+" is not in service"))
			}
		}
		_, err := c.Client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}
