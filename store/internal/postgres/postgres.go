// Package postgres is package kv's interface in PostgreSQL.
//
// Each cluster has a schema of its own, so the database's own rights keep
// clusters apart, and each can be upgraded by itself. No statement relies on
// its session, so all of it works behind a transaction pooler.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

const (
	connectTimeout = 5 * time.Second
	// statementTimeout allows for a search of a large history that is not in the server's cache.
	statementTimeout = 30 * time.Second
)

// recorderConnections are one each for a commit, a read that the next commit waits for, and the heartbeat.
const recorderConnections = 3

// Server holds the connection pools for one database.
type Server struct {
	// readers serves queries from clients. The recorder has its own pool, so that those queries cannot delay it.
	readers, recorder *pgxpool.Pool
	// reconnectedAt is when both pools were last reset.
	reconnectedAt atomic.Pointer[time.Time]
	// read returns the connection string as it is now.
	read       func() (string, error)
	name, role string
}

var settings = lazyregexp.New(`^\w+ *=`)

// New returns a Server that connects on first use. It calls read for each new connection, so that the password can change.
func New(read func() (string, error)) (*Server, error) {
	s := &Server{read: read}
	config, err := s.config()
	if err != nil {
		return nil, err
	}
	c := config.ConnConfig
	s.name, s.role = net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port)))+"/"+c.Database, c.User
	config.BeforeConnect = func(_ context.Context, next *pgx.ConnConfig) error {
		now, err := s.config()
		if err == nil {
			*next = *now.ConnConfig
		}
		return err
	}
	own := config.Copy()
	own.MaxConns, own.MinConns, own.MinIdleConns = recorderConnections, 0, 0
	if s.readers, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		return nil, err
	}
	s.recorder, err = pgxpool.NewWithConfig(context.Background(), own)
	return s, err
}

// reconnect drops every connection, at most once a second. After a failover, those that were open are dead or still reach the former primary.
func (s *Server) reconnect() {
	if last := s.reconnectedAt.Load(); (last == nil || time.Since(*last) > time.Second) && s.reconnectedAt.CompareAndSwap(last, new(time.Now())) {
		s.readers.Reset()
		s.recorder.Reset()
	}
}

func (s *Server) config() (*pgxpool.Config, error) {
	text, err := s.read()
	if err != nil {
		return nil, err
	}
	config, err := parse(strings.Trim(text, " \t\r\n\ufeff"))
	if err != nil {
		return nil, err
	}
	c := config.ConnConfig
	// A pooler may give each transaction another session, which has none of our prepared statements.
	c.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	if c.ConnectTimeout == 0 {
		c.ConnectTimeout = connectTimeout
	}
	if c.RuntimeParams["application_name"] == "" {
		c.RuntimeParams["application_name"] = "rollstamp"
	}
	return config, nil
}

var errUnreadable = Refusal("the connection string is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE; any of @ / ? # % in a password has to be percent-encoded")

// parse parses a connection string. Its errors do not quote the text, since any part of a malformed string may be the password.
func parse(text string) (*pgxpool.Config, error) {
	scheme, rest, isURL := strings.Cut(text, "://")
	if (isURL && ((scheme != "postgres" && scheme != "postgresql") || cutsPassword(rest))) || (!isURL && !settings().MatchString(text)) {
		return nil, errUnreadable
	}
	config, err := pgxpool.ParseConfig(text)
	if file := (*fs.PathError)(nil); errors.As(err, &file) {
		return nil, Refusal(fmt.Sprintf("the connection string names a file that cannot be read: %v", file))
	} else if err != nil {
		return nil, errUnreadable
	}
	return config, nil
}

// cutsPassword reports whether a URL's password seems to contain an unescaped @, /, ? or #. That leaves an @ where none belongs.
func cutsPassword(afterScheme string) bool {
	end := strings.IndexAny(afterScheme+"/", "/?#")
	if strings.Count(afterScheme[:end], "@") > 1 {
		return true
	}
	path, parameters, _ := strings.Cut(afterScheme[end:], "?")
	for parameter := range strings.SplitSeq(parameters, "&") {
		if name, _, _ := strings.Cut(parameter, "="); name != "user" && name != "password" && strings.Contains(parameter, "@") {
			return true
		}
	}
	return strings.Contains(path, "@")
}

// String names the database, with no password.
func (s *Server) String() string { return "PostgreSQL at " + s.name }

// Close closes the connections, after waiting for running statements.
func (s *Server) Close() error {
	s.readers.Close()
	s.recorder.Close()
	return nil
}

func bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, statementTimeout)
}
