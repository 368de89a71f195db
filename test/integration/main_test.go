//go:build integration

// Package integration tests the built programs on a real control plane with simulated nodes.
//
// Tests that stop a server do not call t.Parallel, and so run alone, before all others.
package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/store"
	"github.com/rollstamp/rollstamp/test/internal/cases"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

type app = harness.App

var (
	cluster      *controlplane.Cluster
	installation *controlplane.Installation
	env          *harness.Env
	root, helm3  string
	// These are what the CLI said while Rollstamp was not yet there.
	beforeInstall, doctorBeforeInstall string
)

func TestMain(m *testing.M) {
	if image := os.Getenv(clientGoVariable); image != "" {
		deployWithClientGo(image)
		return
	}
	// The tests mostly wait, so more of them fit than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	klog.SetLogger(logr.Discard())
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	ctx := context.Background()
	set, err := programs.Find(ctx, os.Stderr)
	if err != nil {
		return err
	}
	root = set.Root
	if helm3, err = set.Helm3(ctx, os.Stderr); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "rollstamp-test-")
	if err != nil {
		return err
	}
	bin, err := set.Build(ctx)
	if err != nil {
		return err
	}
	if cluster, err = controlplane.Start(ctx, set, dir); err != nil {
		return err
	}
	defer cluster.Stop()
	env = testbed.NewEnv(set, bin, cluster.Kubeconfig, dir)
	if err := prepareBeforeInstall(ctx); err != nil {
		return err
	}
	if installation, err = cluster.Install(ctx, filepath.Join(bin, "rollstamp-server"), controlplane.Wiring{Kinds: kindsValue}); err != nil {
		return err
	}

	code := m.Run()
	cluster.Stop()
	if err := checkServers(); err != nil || code != 0 {
		return errors.Join(err, fmt.Errorf("the logs are in %s", dir))
	}
	return os.RemoveAll(dir)
}

func prepareBeforeInstall(ctx context.Context) error {
	said, _ := exec.CommandContext(ctx, env.CLI, "--kubeconfig", env.Kubeconfig, "wait", "deploy/elder", "--standalone=never").CombinedOutput()
	beforeInstall = string(said)
	said, _ = exec.CommandContext(ctx, env.CLI, "--kubeconfig", env.Kubeconfig, "doctor", "--standalone=never").CombinedOutput()
	doctorBeforeInstall = string(said)
	return cluster.Client.AppsV1().RESTClient().Post().Namespace("default").Resource("deployments").
		Body([]byte(app{Name: "elder", Image: "localhost/app:v1"}.JSON())).Do(ctx).Error()
}

// checkServers looks for what no single test would notice.
func checkServers() error {
	history, err := store.Open(installation.DB)
	if err != nil {
		return err
	}
	return errors.Join(installation.CheckLogs(), history.Check(), history.Close())
}

func parallel(t *testing.T) *harness.Space {
	t.Helper()
	t.Parallel()
	return env.NewSpace(t)
}

func TestHardCases(t *testing.T) {
	t.Parallel()
	cases.Run(t, env)
}
