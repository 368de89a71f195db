package postgres

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// ErrNotWriter means that another process has taken over since this one called [DB.Lead], or that it never did.
	ErrNotWriter = errors.New("another process writes this history now")
	// ErrRewound means that the database has lost commits that this process saw, as after a restore, or a failover to a replica that lagged.
	ErrRewound = errors.New("the database has gone back to an earlier state")

	errOvertaken = errors.New("the database has changed since it was read")
)

// Refusal is an error that a retry will not fix.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// The SQLSTATE codes that get a sentence of their own.
const (
	readOnly        = "25006"
	notAuthorized   = "28000"
	wrongPassword   = "28P01"
	noSuchDatabase  = "3D000"
	noSuchSchema    = "3F000"
	noSuchTable     = "42P01"
	permissionError = "42501"
)

// explain turns the driver's error into one sentence. The cluster may be empty.
func (s *Server) explain(err error, cluster string) error {
	var said *pgconn.PgError
	var network *net.OpError
	switch {
	case err == nil, errors.As(err, new(Refusal)), errors.Is(err, errOvertaken):
		return err
	case errors.As(err, &said):
	case errors.As(err, &network):
		s.reconnect()
		return fmt.Errorf("no answer from %s: %w", s, network.Err)
	default:
		s.reconnect()
		// The driver's error has a line for each address that it tried, with and without TLS. Only the last is kept.
		lines := strings.Split(err.Error(), "\n")
		return fmt.Errorf("no answer from %s: %s", s, strings.TrimSpace(lines[len(lines)-1]))
	}
	switch said.Code {
	case readOnly:
		s.reconnect()
		return fmt.Errorf("%s is read-only (%s); if it has failed over, its address has to lead to the new primary", s, said.Message)
	case wrongPassword:
		return refuse("%s does not accept the password of role %q; correct the connection string", s, s.role)
	case notAuthorized, noSuchDatabase:
		return refuse("%s refuses the connection (%s); correct the connection string, or the server's settings", s, said.Message)
	case noSuchSchema, noSuchTable:
		return refuse("%s has no history of cluster %q", s, cluster)
	case permissionError:
		if cluster != "" {
			return refuse("role %q lacks a right in %s (%s); a recorder's role has to own the schema %s, which no two clusters can share, and a reader's has to be able to read it",
				s.role, s, said.Message, schemaOf(cluster))
		}
	}
	return fmt.Errorf("%s says: %s", s, said.Message)
}
