// Package cli is the rollstamp command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as kubectl has it
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/version"
)

const dialTimeout = 5 * time.Second

// app is what every command is given.
type app struct {
	genericiooptions.IOStreams
	kube *genericclioptions.ConfigFlags
	now  func() time.Time
}

// Run runs a command line and returns its exit code. Only here do errors become codes.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	// What client-go would log, the commands say in their own words.
	ctx = klog.NewContext(ctx, logr.Discard())
	root := newRootCommand(&app{IOStreams: streams, kube: genericclioptions.NewConfigFlags(true), now: time.Now})
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)

	var code exitCode
	switch {
	case err == nil:
		return int(exitSucceeded)
	case errors.As(err, &code):
		return int(code)
	case ctx.Err() != nil:
		err = errors.New("interrupted before there was an answer")
	}
	fmt.Fprintf(streams.ErrOut, "error: %s\n", printable(err.Error()))
	return int(exitNoAnswer)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "rollstamp",
		Short:         "Did my change roll out?",
		Long:          "Rollstamp says how one write to a Deployment, StatefulSet or DaemonSet ended,\nwhoever else has written to it since.\n\n" + exitCodeHelp,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
		// Without these, a mistyped command would print help and exit 0, which a pipeline takes for success.
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("there is no command %q; see rollstamp --help", args[0])
			}
			return cmd.Help()
		},
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})

	a.kube.CacheDir, a.kube.Timeout = nil, nil
	a.kube.AddFlags(root.PersistentFlags())
	// kubectl's other connection flags work too, and would bury the help.
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
	root.AddCommand(newWaitCommand(a), newStatusCommand(a), newDescribeCommand(a), newHistoryCommand(a), newVersionCommand(a))
	return root
}

// connect reads the kubeconfig. It makes no request.
func (a *app) connect() (*cluster, error) {
	loader := a.kube.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) || (err == nil && config.Host == clientcmd.ClusterDefaults.Server && *a.kube.APIServer == "") {
		return nil, errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config.UserAgent = "rollstamp/" + version.String()
	config.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	client, err := query.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return &cluster{client: client, host: config.Host, namespace: namespace, notices: &notices{out: a.ErrOut, now: a.now}}, nil
}
