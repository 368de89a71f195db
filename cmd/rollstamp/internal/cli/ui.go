package cli

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/ui"
)

func newUICommand(a *app) *cobra.Command {
	var port uint16
	var open bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Show what needs attention, the changes and the timeline in a browser",
		Long:  "Serve a page on this machine's loopback address, with your own rights, until interrupted.\nIt starts on the namespace that -n names, else on all that you may read.",
		Example: `  rollstamp ui
  rollstamp ui --db history.db`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			config, err := a.pageConfig(cmd.Context(), c)
			if err != nil {
				return err
			}
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				return fmt.Errorf("cannot serve the page (%w); pick another --port, or none", err)
			}
			handler, address := ui.New(config, listener.Addr().String())
			server := &http.Server{Handler: handler, ReadHeaderTimeout: 20 * time.Second}
			defer context.AfterFunc(cmd.Context(), func() { _ = server.Close() })()
			fmt.Fprintln(a.Out, address)
			a.notice("If no page opens, paste that address into a browser. Anyone on this machine who has it reads with your rights. Press Ctrl-C to stop.")
			if open {
				defer openBrowser(cmd.Context(), address)()
			}
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the port to serve on (default: any free one)")
	cmd.Flags().BoolVar(&open, "open", true, "open the page in a browser; --open=false only prints its address")
	a.addDBFlag(cmd)
	return cmd
}

// pageConfig returns the page's configuration. It lists records first, so that a wrong context or a missing right is reported in the terminal.
func (a *app) pageConfig(ctx context.Context, c *cluster) (ui.Config, error) {
	config := ui.Config{Client: c.Client, Name: c.String(), DB: c.db, Namespace: a.kube.Context.Namespace, Backup: a.readsBackup()}
	try := func() (err error) {
		for _, err = range c.Pages(ctx, config.Namespace, metav1.ListOptions{Limit: 1}) {
			break
		}
		return err
	}
	err := try()
	if apierrors.IsForbidden(err) && config.Namespace == "" {
		config.Namespace = c.namespace
		err = try()
	}
	return config, err
}

// openBrowser opens the address through a private redirect file, since the address holds a secret and any user can read a command line.
// Failures are ignored, since the address has been printed.
func openBrowser(ctx context.Context, address string) (remove func()) {
	file, err := os.CreateTemp("", "rollstamp-*.html")
	if err != nil {
		return func() {}
	}
	remove = func() { _ = os.Remove(file.Name()) }
	_, err = fmt.Fprintf(file, `<!doctype html><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(address))
	opener := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if opener == nil {
		opener = []string{"xdg-open"}
	}
	if errors.Join(err, file.Close()) == nil {
		// The browser outlives this program.
		go exec.CommandContext(context.WithoutCancel(ctx), opener[0], append(opener[1:], file.Name())...).Run() //nolint:errcheck // see above
	}
	time.AfterFunc(time.Minute, remove)
	return remove
}
