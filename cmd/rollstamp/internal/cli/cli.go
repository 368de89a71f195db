// Package cli is the rollstamp command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as kubectl has it
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/dburl"
	"github.com/rollstamp/rollstamp/internal/version"
	"github.com/rollstamp/rollstamp/query"
	"github.com/rollstamp/rollstamp/store"
)

var errInterrupted = errors.New("interrupted before there was an answer")

// app is what every command is given.
type app struct {
	genericiooptions.IOStreams
	kube    *kubeFlags
	now     func() time.Time
	display *display
	logs    keptLogs
	// db, unless empty, is a backup or a database that answers in place of a cluster. It can hold a password.
	db       string
	database *store.Database
	opened   []io.Closer
	// standalone is set only by the commands that have its flags.
	standalone standaloneFlags
}

// Run runs a command line, with the program's name first, and returns its exit code. Only here do errors become codes.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	// client-go's logs are discarded, since the commands report errors themselves.
	ctx = klog.NewContext(ctx, logr.Discard())
	a := &app{IOStreams: streams, kube: newKubeFlags(), now: time.Now}
	a.standalone.mode = query.StandaloneNever
	a.display = &display{out: a.ErrOut, now: a.now, size: terminalSize(a.ErrOut)}
	root := newRootCommand(a)
	root.SetArgs(args[1:])
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl-rollstamp":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rollstamp"}
	case "kubectl_complete-rollstamp":
		// This is the name under which kubectl asks a plugin for completions.
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}
	err := root.ExecuteContext(ctx)
	for _, opened := range a.opened {
		defer opened.Close()
	}

	var code exit
	switch {
	case err == nil:
		return int(query.ExitSucceeded)
	case errors.As(err, &code):
		return int(code)
	case ctx.Err() != nil:
		err = errInterrupted
	}
	a.printError(withoutPasswords(err, args))
	return int(query.ExitNoAnswer)
}

// withoutPasswords masks passwords in an error. An error can quote a connection string that was passed as the wrong argument.
func withoutPasswords(err error, args []string) error {
	text := err.Error()
	for _, arg := range args {
		if password := dburl.PasswordIn(arg); password != "" {
			text = strings.NewReplacer(":"+password+"@", ":xxxxx@", "password="+password, "password=xxxxx").Replace(text)
		}
	}
	return errors.New(text)
}

func (a *app) printError(err error) {
	fmt.Fprintf(a.ErrOut, "error: %s\n", printable(err.Error()))
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "rollstamp",
		Short:         "Did my change roll out?",
		Long:          "Rollstamp says how one write to a Deployment, a Job, a canary or another workload ended,\nwhoever else has written to it since.\n\n" + exitCodeHelp,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
		// Without these, a mistyped command would print help and exit 0, which a pipeline takes for success.
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("there is no command %q; see %s --help", args[0], cmd.CommandPath())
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

	a.kube.addFlags(root.PersistentFlags())
	// kubectl's other connection flags work too, and would bury the help.
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
	root.AddCommand(newRunCommand(a), newWaitCommand(a), newStatusCommand(a), newUndoCommand(a), newDescribeCommand(a), newDiffCommand(a), newHistoryCommand(a), newChangesCommand(a),
		newAtCommand(a), newExportCommand(a), newVerifyCommand(a), newBackupCommand(a), newMigrateCommand(a), newReportCommand(a), newUICommand(a), newDoctorCommand(a), newVersionCommand(a))
	return root
}
