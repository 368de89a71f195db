//go:build integration

package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store/internal/kv"
	"github.com/rollstamp/rollstamp/store/internal/postgres"
)

// tenant is one cluster with a role of its own, whose connections go through a link.
type tenant struct {
	*testing.T
	name string
	link *pgtest.Link
}

func newTenant(t *testing.T) tenant { return tenantOf(t, database(t)) }

func tenantOf(t *testing.T, server *pgtest.Server) tenant {
	link, err := server.NewLink(t.Context(), "127.0.0.1")
	require.NoError(t, err)
	t.Cleanup(link.Close)
	c := tenant{T: t, name: newCluster(), link: link}
	require.NoError(t, server.AddCluster(t.Context(), c.name))
	return c
}

func connected(t *testing.T, url string) *Database {
	server, err := connect(url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

func (c tenant) lead() *Postgres { return leading(c, connected(c.T, c.link.URL(c.name)), c.name) }

func (c tenant) follow() *Postgres {
	s, err := OpenPostgres(c.Context(), connected(c.T, c.link.URL(c.name)), c.name)
	require.NoError(c, err)
	go s.Tail(c.Context())
	return s
}

func (c tenant) sql(role, statements string) (string, error) {
	return database(c).Query(c.Context(), role, strings.ReplaceAll(statements, "SCHEMA.", "rollstamp_"+c.name+"."))
}

func (c tenant) must(statements string) string {
	rows, err := c.sql(pgtest.Admin, statements)
	require.NoError(c, err)
	return rows
}

func progress(id string) Entry { return Entry{Record: id, Event: v1.Event{Type: v1.EventProgress}} }

func requireEvents(t *testing.T, s *Postgres, id string, want int) {
	t.Helper()
	r, err := s.Get(id)
	require.NoError(t, err)
	require.Len(t, r.Status.Timeline, want)
	require.NoError(t, s.Check())
}

func TestAFormerWriterCannotAppend(t *testing.T) {
	c := newTenant(t)
	former := c.lead()
	commit(t, &former.History, started("a", "shop", "web"))
	// It has a commit on its way, too.
	release := c.link.Withhold("late")
	_, err := former.Append(Batch{Entries: []Entry{started("late", "shop", "web")}})
	require.Error(t, err)
	commit(t, &former.History, progress("a"))

	next := c.lead()
	release()
	for range 2 {
		_, err = former.Append(Batch{Entries: []Entry{became("a", v1.StateSucceeded)}})
		require.ErrorIs(t, err, postgres.ErrNotWriter)
	}
	require.ErrorIs(t, former.MoveCursor("sink", 3), postgres.ErrNotWriter)
	commit(t, &next.History, became("a", v1.StateFailed))
	require.Equal(t, "a", names(all(t, &former.History, Filter{})))

	// When its turn comes again, it goes on from what the other wrote.
	term, err := former.Lead(t.Context(), "uid")
	require.NoError(t, err)
	refused, err := former.Append(Batch{Entries: []Entry{became("a", v1.StateSucceeded), progress("a")}})
	require.NoError(t, err)
	require.Len(t, refused, 1)
	requireEvents(t, former, "a", 4)
	go former.Tail(t.Context())
	c.lead()
	<-term.Done()
}

func TestAWriterThatHangsInACommitDoesNotKeepTheNextOut(t *testing.T) {
	c := newTenant(t)
	s := c.lead()
	hung, err := pgx.Connect(t.Context(), database(t).URL(c.name))
	require.NoError(t, err)
	defer hung.Close(t.Context())
	_, err = hung.Exec(t.Context(), "BEGIN; UPDATE rollstamp_"+c.name+".state SET revision = revision + 1; SELECT pg_sleep(1)")
	require.NoError(t, err)
	_, err = s.Lead(t.Context(), "uid")
	require.NoError(t, err)
	require.Error(t, hung.Ping(t.Context()))
}

// The server's own default would lose the latest commits in the crash.
func TestEachEntryIsStoredOnceWhateverBecomesOfItsCommit(t *testing.T) {
	own := ownServer(t, "synchronous_commit=off", "wal_writer_delay=10s")
	c := tenantOf(t, own)
	s := c.lead()
	go s.Tail(t.Context())
	commit(t, &s.History, started("a", "shop", "web"))
	events, err := s.Watch(t.Context(), Filter{}, version(t, &s.History))
	require.NoError(t, err)
	release := func() {}
	faults := []struct{ before, between, after func() }{
		{before: func() { c.link.RepliesToLose.Store(1) }},
		{before: func() { release = c.link.Withhold("batch-1") }, between: func() { release() }},
		{before: func() { release = c.link.Withhold("batch-2") }, after: func() { release() }},
		{before: own.Crash, between: func() { require.NoError(t, own.Resume(t.Context())) }},
	}
	for n, fault := range faults {
		batch := Batch{ID: fmt.Sprint("batch-", n), Entries: []Entry{progress("a")}}
		fault.before()
		_, err := s.Append(batch)
		require.Error(t, err, n)
		require.NotContains(t, err.Error(), "\n")
		if fault.between != nil {
			fault.between()
		}
		// Each connection of the pool may have to fail once.
		require.Eventually(t, func() bool {
			_, err := s.Append(batch)
			return err == nil
		}, time.Minute, 10*time.Millisecond)
		if fault.after != nil {
			fault.after()
		}
		require.Len(t, (<-events).Object.(*v1.RolloutRecord).Status.Timeline, n+2)
		require.EventuallyWithT(t, func(t *assert.CollectT) { require.NoError(t, s.Check()) }, time.Minute, 10*time.Millisecond)
		requireEvents(t, s, "a", n+2)
	}
}

func TestAReadThatFailsIsNeitherDamageNorAbsence(t *testing.T) {
	c := newTenant(t)
	s := c.lead()
	commit(t, &s.History, started("a", "shop", "web"))
	for _, read := range []func(kv.Tx) error{checkAll, func(tx kv.Tx) error {
		_, err := findRecord(tx, "a")
		return err
	}} {
		err := s.view(func(tx kv.Tx) error {
			c.link.Drop()
			return read(tx)
		})
		require.ErrorContains(t, err, "no answer from PostgreSQL")
		require.NotErrorIs(t, err, ErrDamaged)
		require.NotErrorIs(t, err, ErrNotFound)
	}
}

func TestAnotherProcessIsToldOfEachChange(t *testing.T) {
	c := newTenant(t)
	writer, reader := c.lead(), c.follow()
	commit(t, &writer.History, started("a", "shop", "web"), started("b", "shop", "web"))
	watch := func(selector string) func() string {
		events, err := reader.Watch(t.Context(), Filter{Fields: fields.ParseSelectorOrDie(selector)}, version(t, &reader.History))
		require.NoError(t, err)
		return func() string {
			if event, open := <-events; open {
				return string(event.Type) + " " + event.Object.(*v1.RolloutRecord).Name
			}
			return "closed"
		}
	}
	one, open := watch("metadata.name=a"), watch("status.state=Progressing")
	changed := reader.Changed()
	commit(t, &writer.History, became("b", v1.StateFailed))
	require.Equal(t, "DELETED b", open())
	<-changed

	c.link.Deaf.Store(true)
	commit(t, &writer.History, progress("a"), started("c", "shop", "web"))
	require.Equal(t, []string{"MODIFIED a", "MODIFIED a", "ADDED c"}, []string{one(), open(), open()})
	prune(t, &writer.History, Retention{Since: time.Now()})
	require.Equal(t, []string{"closed", "closed"}, []string{one(), open()})
}

func TestACommitIsAnnounced(t *testing.T) {
	c := newTenant(t)
	writer, noticed := c.lead(), c.follow().schema.Listen(t.Context())
	for range 2 {
		require.Eventually(t, func() bool {
			return writer.MoveCursor("sink", 1) == nil && len(noticed) > 0
		}, time.Minute, 50*time.Millisecond)
		c.link.Drop()
		<-noticed
	}
}

func TestADatabaseThatHasGoneBackIsNeitherReadNorExtended(t *testing.T) {
	c := newTenant(t)
	s := c.follow()
	signWith(&s.History, 1)
	term, err := s.Lead(t.Context(), "uid")
	require.NoError(t, err)
	commit(t, &s.History, started("a", "shop", "web"))
	restore, err := database(t).Snapshot(t.Context(), c.name)
	require.NoError(t, err)
	commit(t, &s.History, became("a", v1.StateFailed))
	told, err := s.Head()
	require.NoError(t, err)

	require.NoError(t, restore())
	_, err = s.Append(Batch{Entries: []Entry{progress("a")}})
	require.Error(t, err)
	require.ErrorIs(t, context.Cause(term), postgres.ErrRewound)
	_, err = s.Get("a")
	require.ErrorIs(t, err, postgres.ErrRewound)
	head, err := s.Head()
	require.NoError(t, err)
	require.Equal(t, told, head)

	_, err = s.Lead(t.Context(), "uid")
	require.NoError(t, err)
	head, err = s.Head()
	require.NoError(t, err)
	require.Less(t, head.Position, told.Position)
	requireEvents(t, s, "a", 1)
}

func TestRecordersThatStartAtOnceMakeOneHistory(t *testing.T) {
	name, epochs := newCluster(), make([]string, 6)
	var starting sync.WaitGroup
	for i := range epochs {
		server := connected(t, database(t).URL(pgtest.Admin))
		starting.Go(func() {
			s, err := OpenPostgres(t.Context(), server, name)
			if assert.NoError(t, err) {
				head, err := s.Head()
				epochs[i] = head.Epoch
				assert.NoError(t, err)
			}
		})
	}
	starting.Wait()
	require.Len(t, slices.Compact(epochs), 1)
	require.NotEmpty(t, epochs[0])
}

func TestASchemaIsMadeWholeOrNotAtAll(t *testing.T) {
	c := newTenant(t)
	c.must("CREATE TABLE SCHEMA.rollouts ()")
	_, err := OpenPostgres(t.Context(), connected(t, database(t).URL(c.name)), c.name)
	require.ErrorContains(t, err, "already exists")
	require.Equal(t, "rollouts", c.must("SELECT tablename FROM pg_tables WHERE schemaname = 'rollstamp_"+c.name+"'"))
}

func TestEachRefusalIsOneSentenceWithoutThePassword(t *testing.T) {
	c, other, newer := newTenant(t), newTenant(t), newTenant(t)
	s := c.lead()
	newer.lead()
	newer.must("UPDATE SCHEMA.state SET version = 2")
	c.must("CREATE DATABASE latin_" + c.name + " ENCODING 'LATIN1' TEMPLATE template0")
	url := database(t).URL(c.name)
	for _, refusal := range []struct{ url, cluster, uid, want string }{
		{strings.Replace(url, "@", "2@", 1), c.name, "uid", "does not accept the password"},
		{url + "2", c.name, "uid", `database "postgres2" does not exist`},
		{strings.TrimSuffix(url, "postgres") + "latin_" + c.name, c.name, "uid", "has the encoding LATIN1"},
		{url, "unprepared", "uid", "permission denied for database"},
		{database(t).URL(other.name), c.name, "uid", "which no two clusters can share"},
		{database(t).URL(pgtest.Auditor), c.name, "uid", "lacks a right"},
		{url, c.name, "another", "another cluster has the name"},
		{database(t).URL(newer.name), newer.name, "uid", "has schema 2"},
		{url, "Robert'); --", "uid", "cannot name a cluster"},
		{strings.Replace(url, "postgres:", "postgress:", 1), c.name, "uid", "not of the form"},
		{strings.Replace(url, c.name+":", c.name+":123/", 1), c.name, "uid", "percent-encoded"},
		{strings.Replace(url, c.name+":", c.name+":123?", 1), c.name, "uid", "percent-encoded"},
		{strings.Replace(url, c.name+":", c.name+":P@", 1), c.name, "uid", "percent-encoded"},
		{strings.Replace(url, "://", ":/", 1), c.name, "uid", "not of the form"},
		{strings.Replace(url, c.name+":", c.name+":%zz", 1), c.name, "uid", "percent-encoded"},
		{url + "?sslmode=verify-full&sslrootcert=/nowhere", c.name, "uid", "/nowhere"},
	} {
		server, err := connect(refusal.url)
		var opened *Postgres
		if err == nil {
			defer server.Close()
			opened, err = OpenPostgres(t.Context(), server, refusal.cluster)
		}
		if err == nil {
			_, err = opened.Lead(t.Context(), refusal.uid)
		}
		require.ErrorContains(t, err, refusal.want)
		require.ErrorAs(t, err, new(postgres.Refusal))
		require.NotRegexp(t, "\n|"+pgtest.Password, err.Error())
	}
	commit(t, &s.History, started("a", "shop", "web"))
	for _, role := range []string{other.name, pgtest.Auditor} {
		_, err := c.sql(role, "DELETE FROM SCHEMA.history")
		require.ErrorContains(t, err, "permission denied")
	}
}

func TestAPasswordCanChangeUnderARecorder(t *testing.T) {
	c := newTenant(t)
	var url atomic.Value
	url.Store("\ufeff" + c.link.URL(c.name) + "\r\n")
	server, err := Connect(func() (string, error) { return url.Load().(string), nil })
	require.NoError(t, err)
	defer server.Close()
	s := leading(t, server, c.name)
	c.must("ALTER ROLE " + c.name + " PASSWORD 'a/b@c'")
	url.Store(strings.Replace(c.link.URL(c.name), pgtest.Password, "a%2Fb%40c", 1))
	c.link.Drop()
	require.Eventually(t, func() bool { return s.MoveCursor("sink", 1) == nil }, time.Minute, 10*time.Millisecond)
}

func TestTheViewShowsEachRecord(t *testing.T) {
	c := newTenant(t)
	s := c.lead()
	first := started("a", "shop", "web")
	first.Spec.Cause, first.Spec.Images, first.Spec.Labels = v1.CauseTemplate, []string{"web:1"}, map[string]string{"team": "shop"}
	first.Spec.Actor, first.Spec.StartedAt = &v1.Actor{Username: "al\x00\xffice\\u0000"}, metav1.NewMicroTime(minute(0))
	ran, failed := running("a", 1, "web:1"), became("a", v1.StateFailed)
	ran.Event.Running[0].Digest, failed.Event.Reason, failed.Event.Message, failed.Event.Time = "sha256:f", "Why", "it's so", metav1.NewMicroTime(minute(2))
	commit(t, &s.History, first, started("pruned", "shop", "web"), became("pruned", v1.StateFailed))
	commit(t, &s.History, ran, failed, Entry{Record: "a", Event: v1.Event{Type: v1.EventClaimed, Claims: v1.Claims{"commit": "4e1a"}}})
	require.Equal(t, 1, prune(t, &s.History, Retention{Since: time.Now()}))

	rows, err := c.sql(pgtest.Auditor, `SET TimeZone = 'UTC'; SELECT cluster, id, namespace, kind, name, cause, actor, images, labels, started_at,
		state, reason, message, superseded_by, finished_at, recovered_at, running, claims FROM SCHEMA.rollouts`)
	require.NoError(t, err)
	require.Equal(t, c.name+"|a|shop|Deployment|web|Template|al\ufffd\ufffdice\\u0000|{web:1}|"+
		`{"team": "shop"}|2001-09-09 01:46:40+00|Failed|Why|it's so||2001-09-09 01:48:40+00||{web:1@sha256:f}|{"commit": "4e1a"}`, rows)
}

func TestASizeLimitDropsTheOldestInPostgres(t *testing.T) {
	pruneToSize(t, inPostgres(t)())
}
