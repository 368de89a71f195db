package store

import (
	"context"

	"github.com/rollstamp/rollstamp/store/internal/postgres"
)

// Refusal is an error from PostgreSQL that a retry will not fix, such as a wrong password.
type Refusal = postgres.Refusal

// Database is a pool of connections to a PostgreSQL database, which can hold the histories of many clusters.
type Database struct{ server *postgres.Server }

// Connect returns at once, and connects on first use. It calls url for each new connection, so the password can change meanwhile.
func Connect(url func() (string, error)) (*Database, error) {
	server, err := postgres.New(url)
	if err != nil {
		return nil, err
	}
	return &Database{server}, nil
}

// Clusters returns the names of the clusters that have a history here, in order.
func (d *Database) Clusters(ctx context.Context) ([]string, error) { return d.server.Clusters(ctx) }

// String names the database, with no password.
func (d *Database) String() string { return d.server.String() }

// Close closes the connections, after waiting for running statements.
func (d *Database) Close() error { return d.server.Close() }
