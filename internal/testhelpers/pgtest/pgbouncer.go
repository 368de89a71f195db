package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollstamp/rollstamp/internal/testhelpers/porttest"
)

// pgBouncer is where Debian's package puts it.
const pgBouncer = "/usr/sbin/pgbouncer"

// PgBouncer pools the server's connections by transaction, until the context ends. It returns the URL for [Admin].
func (s *Server) PgBouncer(ctx context.Context) (string, error) {
	if _, err := os.Stat(pgBouncer); err != nil {
		if err := aptInstall(ctx, "pgbouncer"); err != nil {
			return "", err
		}
	}
	port, err := porttest.Reserve()
	host, serverPort, _ := strings.Cut(s.Address, ":")
	settings := fmt.Sprintf(`[databases]
postgres = host=%s port=%s
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]d
unix_socket_dir =
pool_mode = transaction
auth_type = scram-sha-256
auth_file = users
`, host, serverPort, port)
	if err := errors.Join(err, s.WriteFile("pgbouncer.ini", []byte(settings)), s.WriteFile("users", fmt.Appendf(nil, "%q %q\n", Admin, Password))); err != nil {
		return "", err
	}
	process := s.command(ctx, "", "pgbouncer.ini")
	if process.Path = pgBouncer; process.Start() != nil {
		return "", errors.New("PgBouncer does not start")
	}
	go func() { _ = process.Wait() }() // it ends by being killed
	url := strings.Replace(s.URL(Admin), s.Address, fmt.Sprint(host, ":", port), 1)
	return url, wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		conn, err := pgx.Connect(ctx, url)
		return err == nil && conn.Close(ctx) == nil, nil
	})
}
