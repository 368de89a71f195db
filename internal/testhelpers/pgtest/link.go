package pgtest

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
)

// Link is a TCP proxy between clients and the server that can inject faults.
type Link struct {
	// RepliesToLose is how many of the next commits succeed on the server and have their reply dropped.
	RepliesToLose atomic.Int32
	// Deaf drops PostgreSQL's notifications while it is true.
	Deaf atomic.Bool

	server   atomic.Pointer[Server]
	listener net.Listener
	withheld atomic.Pointer[withheld]
	open     sync.Map
}

type withheld struct {
	marker          []byte
	release, passed chan struct{}
}

// NewLink serves on one of this machine's addresses until it is closed.
func (s *Server) NewLink(ctx context.Context, host string) (*Link, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener}
	l.PointAt(s)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.serve(client)
		}
	}()
	return l, nil
}

// PointAt sends new connections to a server, and leaves those that are open, as a change in DNS does.
func (l *Link) PointAt(s *Server) { l.server.Store(s) }

// URL connects through the link.
func (l *Link) URL(role string) string {
	server := l.server.Load()
	return strings.Replace(server.URL(role), server.Address, l.listener.Addr().String(), 1)
}

// Close also drops every connection.
func (l *Link) Close() {
	_ = l.listener.Close() // an error on closing does not matter here
	l.Drop()
}

// Drop closes every connection.
func (l *Link) Drop() {
	for client := range l.open.Range {
		_ = client.(net.Conn).Close() // it may have ended already
	}
}

// Withhold holds back the next commit that contains marker, and disconnects its client.
// Calling release sends that commit to the server, and returns once it has run.
func (l *Link) Withhold(marker string) (release func()) {
	w := &withheld{marker: []byte(marker), release: make(chan struct{}), passed: make(chan struct{})}
	l.withheld.Store(w)
	return func() {
		close(w.release)
		<-w.passed
	}
}

func (l *Link) serve(client net.Conn) {
	l.open.Store(client, nil)
	defer l.open.Delete(client)
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", l.server.Load().Address)
	if err != nil {
		return
	}
	defer server.Close()
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		defer client.Close()
		relay(client, server, l.passesReply)
	}()
	relay(server, client, func(chunk []byte) (pass, more bool) {
		w := l.withheld.Load()
		if w == nil || !bytes.Contains(chunk, w.marker) || !bytes.Contains(chunk, []byte("pg_notify")) || !l.withheld.CompareAndSwap(w, nil) {
			return true, true
		}
		defer close(w.passed)
		_ = client.Close() // the client is meant to see the commit fail
		<-w.release
		if _, err := server.Write(chunk); err == nil {
			<-replied
		}
		return false, false
	})
}

// passesReply decides whether a chunk from the server reaches the client. It recognises the reply to a commit by its
// column name and command tag, which the server sends together once it has committed.
func (l *Link) passesReply(chunk []byte) (pass, more bool) {
	const notification = 'A'
	if bytes.Contains(chunk, []byte("pg_notify")) && bytes.Contains(chunk, []byte("SELECT 1\x00")) && l.RepliesToLose.Load() > 0 {
		l.RepliesToLose.Add(-1)
		return false, false
	}
	return !l.Deaf.Load() || chunk[0] != notification || !bytes.Contains(chunk, []byte("rollstamp_")), true
}

func relay(to, from net.Conn, judge func(chunk []byte) (pass, more bool)) {
	for buffer, more := make([]byte, 1<<16), true; more; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		var pass bool
		if pass, more = judge(buffer[:n]); pass {
			_, err = to.Write(buffer[:n])
			more = err == nil
		}
	}
}
