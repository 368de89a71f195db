package postgres

import (
	"context"
	_ "embed"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const schemaPrefix = "rollstamp_"

var (
	//go:embed schema/1.sql
	schema1 string
	// migrations each lead to the next version of a schema. One that has been released never changes.
	migrations = []string{schema1}

	// clusterName leaves room for the prefix in PostgreSQL's 63 bytes, and needs no quoting.
	clusterName = lazyregexp.New(`^[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?$`)
)

func schemaOf(cluster string) string { return schemaPrefix + strings.ReplaceAll(cluster, "-", "_") }

// Clusters lists the clusters that have a history in this database, whether or not this role may read it.
func (s *Server) Clusters(ctx context.Context) ([]string, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	rows, _ := s.readers.Query(ctx, `
		SELECT replace(substr(nspname, length($1::text) + 1), '_', '-') FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid
		WHERE starts_with(nspname, $1::text) AND relname = 'state' ORDER BY 1`, schemaPrefix) // the rows carry any error
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return names, s.explain(err, "")
}

// Cluster returns one cluster's part of the database, which need not be there yet.
func (s *Server) Cluster(name string) (*DB, error) {
	if !clusterName().MatchString(name) {
		return nil, refuse("%q cannot name a cluster; use up to 53 lower-case letters, digits and hyphens", name)
	}
	schema := schemaOf(name)
	names := strings.NewReplacer("{schema}", schema, "{channel}", "'"+schema+"'", "{cluster}", "'"+name+"'", "{version}", strconv.Itoa(len(migrations)))
	return &DB{server: s, cluster: name, sql: names.Replace}, nil
}

// Prepare creates or upgrades the schema in one transaction. It calls begin to initialize a new schema.
func (db *DB) Prepare(ctx context.Context, begin func(kv.Tx) error) error {
	db.wantsPrimary = true
	return db.explain(pgx.BeginTxFunc(ctx, db.server.recorder, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(t pgx.Tx) error {
		// A second process waits for this lock, and then finds the work done. If the first process freezes, the time-out ends its session.
		if _, err := t.Exec(ctx, db.sql(`SET LOCAL idle_in_transaction_session_timeout = '10s'; SELECT pg_advisory_xact_lock(hashtext({channel}))`)); err != nil {
			return err
		}
		version, err := db.ensureSchema(ctx, t)
		if err != nil || version == len(migrations) {
			return err
		} else if version > len(migrations) {
			return db.wrongVersion(version)
		}
		for _, migration := range migrations[version:] {
			if _, err := t.Exec(ctx, db.sql(migration)); err != nil {
				return err
			}
		}
		if _, err := t.Exec(ctx, db.sql(`UPDATE {schema}.state SET version = {version}`)); err != nil || version > 0 {
			return err
		}
		first := db.newTx(t, state{}, &cache{})
		if err := first.run(begin); err != nil {
			return err
		}
		return first.commit()
	}))
}

// ensureSchema returns the schema's version, which is zero for an empty one.
func (db *DB) ensureSchema(ctx context.Context, t pgx.Tx) (version int, err error) {
	var hasSchema, hasTables bool
	var encoding string
	err = t.QueryRow(ctx, db.sql(`
		SELECT count(n.oid) > 0, count(c.oid) > 0, current_setting('server_encoding')
		FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND relname = 'state' WHERE nspname = {channel}`)).Scan(&hasSchema, &hasTables, &encoding)
	switch {
	case err != nil:
	case encoding != "UTF8":
		err = refuse("%s has the encoding %s, which cannot hold every name; use a database with UTF8", db.server, encoding)
	case hasTables:
		err = t.QueryRow(ctx, db.sql(`SELECT version FROM {schema}.state`)).Scan(&version)
	case !hasSchema:
		// IF NOT EXISTS would need the right to create schemas even if the schema exists.
		_, err = t.Exec(ctx, db.sql(`CREATE SCHEMA {schema}`))
	}
	return version, err
}

func (db *DB) wrongVersion(version int) error {
	return refuse("the history of cluster %q in %s has schema %d, and this version reads schema %d; run the Rollstamp that wrote it, or a newer one",
		db.cluster, db.server, version, len(migrations))
}
