// Package server is what the webhook and the recorder share: how they reach the cluster and each other, and what both measure.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/internal/version"
)

// The values of [Installation.Certificates].
const (
	SelfManaged = "self-managed"
	CertManager = "cert-manager"
	Existing    = "existing"
)

// Installation names the objects of one Helm release, and says where a server listens.
type Installation struct {
	// Kubeconfig is a path. If it is empty, the pod's service account is used.
	Kubeconfig string
	// Namespace is the release's, and Name starts the names of its Services, Secrets and webhook configurations.
	Namespace, Name string
	// Listen is the address that serves TLS, and MetricsListen the one that serves /metrics.
	Listen, MetricsListen string
	// Kinds is the chart's value kinds, as JSON or YAML. If it is empty, Kubernetes' own workloads are judged.
	Kinds string
	// Certificates is the chart's certificates.mode: self-managed, cert-manager or existing.
	Certificates string
	// These name the Secrets with the two certificates, if they are not NAME-webhook-tls and NAME-recorder-tls.
	WebhookTLSSecret, RecorderTLSSecret string
}

// Connect returns the client configuration for the cluster, and access to the installation's Secrets.
func Connect(in Installation) (*rest.Config, keys.Secrets, error) {
	if !slices.Contains([]string{SelfManaged, CertManager, Existing}, in.Certificates) {
		return nil, keys.Secrets{}, fmt.Errorf("--certificates takes %s, %s or %s, not %q", SelfManaged, CertManager, Existing, in.Certificates)
	}
	config, err := rest.InClusterConfig()
	if in.Kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", in.Kubeconfig)
	}
	if err != nil {
		return nil, keys.Secrets{}, err
	}
	config.UserAgent, config.QPS, config.Burst = "rollstamp-server/"+version.String(), 50, 100
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, keys.Secrets{}, err
	}
	return config, keys.Secrets{
		Client: client.CoreV1().Secrets(in.Namespace), Namespace: in.Namespace, Name: in.Name,
		WebhookTLS: cmp.Or(in.WebhookTLSSecret, in.Name+"-webhook-tls"), RecorderTLS: cmp.Or(in.RecorderTLSSecret, in.Name+"-recorder-tls"),
	}, nil
}

// AwaitKeys returns once the signing key and a server's certificate have been read.
func AwaitKeys(ctx context.Context, keyring *keys.Keyring, tlsSecret string) error {
	return Await(ctx, "the keys", func(context.Context) error {
		switch {
		case keyring.Signing() == nil:
			return errors.New("the recorder has yet to make the signing key")
		case keyring.TLS() == nil:
			return fmt.Errorf("there is no usable Secret %s", tlsSecret)
		}
		return nil
	})
}

// Await calls try until it succeeds, and logs each new error. Exiting instead would cost the pod a restart back-off.
func Await(ctx context.Context, what string, try func(context.Context) error) error {
	reported := ""
	backoff := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.5, Cap: 200 * time.Millisecond, Steps: math.MaxInt}
	return backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := try(ctx)
		if err != nil && err.Error() != reported {
			reported = err.Error()
			klog.InfoS("Waiting for "+what, "cause", reported)
		}
		return err == nil, nil
	})
}

// StagedSuffix is added to the path of the history file, to name a verified backup that the recorder puts in place at its next start.
const StagedSuffix = ".restore"
