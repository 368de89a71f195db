// Package pgtest runs a real PostgreSQL on loopback, in a temporary folder, for tests and benchmarks.
package pgtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollstamp/rollstamp/internal/testhelpers/porttest"
)

const (
	// Password is every role's.
	Password = "never-to-be-shown"
	// Admin is the superuser.
	Admin = "admin"
	// Auditor may read everything and write nothing.
	Auditor = "auditor"

	// nobody is the UID that runs the server when the tests run as root, since PostgreSQL refuses to run as root.
	nobody = 65534
)

// Server is one PostgreSQL.
type Server struct {
	// Address is its host and port.
	Address string

	programs, dir string
	settings      []string
	process       *exec.Cmd
}

// Start starts a server with settings such as "fsync=off". The server ends at the latest when this process does.
func Start(ctx context.Context, settings ...string) (s *Server, err error) {
	s = &Server{settings: settings}
	if s.programs, err = findPrograms(ctx); err != nil {
		return nil, err
	}
	err = s.begin(ctx, "initdb", "-U", Admin, "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale")
	if err == nil {
		err = s.Exec(ctx, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s' IN ROLE pg_read_all_data", Auditor, Password))
	}
	return s.unless(err)
}

// Replica starts a standby that streams from this server, until pg_promote() is called on it.
func (s *Server) Replica(ctx context.Context) (*Server, error) {
	replica := &Server{programs: s.programs, settings: s.settings}
	return replica.unless(replica.begin(ctx, "pg_basebackup", "--dbname="+s.URL(Admin), "--write-recovery-conf", "--checkpoint=fast"))
}

func (s *Server) unless(err error) (*Server, error) {
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// begin creates the data directory with a program such as initdb, and starts the server on it.
func (s *Server) begin(ctx context.Context, program string, args ...string) (err error) {
	if s.dir, err = os.MkdirTemp("", "rollstamp-postgres-"); err != nil {
		return err
	}
	if err := errors.Join(handOver(s.dir), s.WriteFile("password", []byte(Password))); err != nil {
		return err
	}
	if output, err := s.command(ctx, program, append(args, "-D", "data", "--no-sync")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	port, err := porttest.Reserve()
	if err != nil {
		return err
	}
	s.Address = fmt.Sprint("127.0.0.1:", port)
	return s.Resume(ctx)
}

// WriteFile makes a file that only the server can read.
// The name is relative to the server's folder, whose subfolder "data" is the data directory.
func (s *Server) WriteFile(name string, content []byte) error {
	path := filepath.Join(s.dir, name)
	return errors.Join(os.WriteFile(path, content, 0o600), handOver(path))
}

func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

func (s *Server) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT, Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Resume starts the server on the data that it has.
func (s *Server) Resume(ctx context.Context) error {
	host, port, _ := strings.Cut(s.Address, ":")
	args := []string{"-D", "data", "-h", host, "-p", port, "-k", ""}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process := s.command(context.WithoutCancel(ctx), "postgres", args...)
	if process.Stderr = log; process.Start() != nil {
		return fmt.Errorf("%s does not start", process.Path)
	}
	s.process = process
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err = s.Exec(ctx, "SELECT")
		return err == nil, nil
	}) != nil {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not come up: %w\n%s", err, said)
	}
	return nil
}

// Crash ends every session with no checkpoint, so that the next start has to recover.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // it may have ended already
		_ = s.process.Wait()
		s.process = nil
	}
}

// Stop stops the server and removes its data.
func (s *Server) Stop() {
	s.Crash()
	_ = os.RemoveAll(s.dir) // it is temporary
}

// URL connects as a role.
func (s *Server) URL(role string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/postgres", role, Password, s.Address)
}

// Exec runs statements as [Admin], in one transaction.
func (s *Server) Exec(ctx context.Context, statements string) error {
	_, err := s.Query(ctx, Admin, statements)
	return err
}

// Query returns the last statement's rows, a line each, with a bar between their values.
func (s *Server) Query(ctx context.Context, role, statements string) (string, error) {
	conn, err := pgx.Connect(ctx, s.URL(role))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, statements).ReadAll()
	if err != nil || len(results) == 0 {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, "\n"), nil
}

// Dump returns the statements that make a cluster's schema again, with its rows.
func (s *Server) Dump(ctx context.Context, cluster string) (string, error) {
	dump, err := s.command(ctx, "pg_dump", "--dbname="+s.URL(Admin), "--schema=rollstamp_"+cluster, "--inserts", "--no-owner").Output()
	// Only psql takes a command that starts with a backslash.
	return regexp.MustCompile(`(?m)^(\\.*|--.*|)\n`).ReplaceAllString(string(dump), ""), err
}

// AddCluster makes a role of that name, which owns the cluster's schema and nothing else.
func (s *Server) AddCluster(ctx context.Context, name string) error {
	return s.Exec(ctx, fmt.Sprintf("CREATE ROLE %[1]s LOGIN PASSWORD '%[2]s'; CREATE SCHEMA rollstamp_%[1]s AUTHORIZATION %[1]s", name, Password))
}

// Snapshot copies a cluster's tables. Calling restore puts the copy back while clients stay connected.
func (s *Server) Snapshot(ctx context.Context, cluster string) (restore func() error, err error) {
	each := func(statement string) (all string) {
		for _, table := range []string{"state", "history", "summaries"} {
			all += fmt.Sprintf(statement, "rollstamp_"+cluster+"."+table, cluster+"_"+table)
		}
		return all
	}
	err = s.Exec(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;"+each("CREATE TABLE %[2]s AS TABLE %[1]s;"))
	return func() error {
		// The lock keeps commits out, and lets readers see the one state or the other.
		return s.Exec(ctx, "LOCK rollstamp_"+cluster+".state IN EXCLUSIVE MODE;"+each("DELETE FROM %[1]s; INSERT INTO %[1]s TABLE %[2]s; DROP TABLE %[2]s;"))
	}, err
}
