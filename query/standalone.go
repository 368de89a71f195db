package query

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/eventloop"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// StandaloneMode says when a client judges rollouts by itself, from what the view role lets it watch, instead of asking Rollstamp's server.
// It then knows only the workloads that it is asked about, and only from then on, or from the reply that it is given.
type StandaloneMode int

const (
	// StandaloneAuto does so if the cluster definitely has no Rollstamp. One that is down or forbidden does not count as none.
	StandaloneAuto StandaloneMode = iota
	// StandaloneAlways does so even if the cluster has Rollstamp.
	StandaloneAlways
	// StandaloneNever fails if the cluster has no Rollstamp.
	StandaloneNever
)

// standaloneChoice is shared by the copies of a client.
type standaloneChoice struct {
	mode   StandaloneMode
	judged kinds.Judged
	config *rest.Config
	absent func(context.Context) (bool, error)

	// turn is held by the caller that is asking the cluster. It guards decided and source.
	turn    chan struct{}
	decided bool
	// source is nil if the server judges.
	source   *standaloneSource
	announce sync.Once
}

// judging returns the client that gives verdicts: c itself, or a copy that judges by itself.
func (c *Client) judging(ctx context.Context) (*Client, error) {
	alone, err := c.chooseSource(ctx)
	if alone == nil || err != nil {
		return c, err
	}
	standalone := *c
	standalone.source, standalone.kinds = alone, &judgedKinds{kinds: c.choice.judged.Kinds}
	return &standalone, nil
}

func (c *Client) chooseSource(ctx context.Context) (*standaloneSource, error) {
	choice := c.choice
	if choice == nil || choice.mode == StandaloneNever {
		return nil, nil
	}
	select {
	case choice.turn <- struct{}{}:
		defer func() { <-choice.turn }()
	case <-ctx.Done():
		return nil, c.explain(ctx, ctx.Err(), c.namespace)
	}
	if choice.decided {
		return choice.source, nil
	}
	alone := choice.mode == StandaloneAlways
	var err error
	if !alone {
		// After a refusal the server is asked, which explains it.
		if alone, err = ask(ctx, c, choice.absent); err != nil && protocol.Transient(err) {
			return nil, c.explain(ctx, err, c.namespace)
		}
	}
	if alone {
		if choice.source, err = newStandaloneSource(context.WithoutCancel(ctx), choice.config, choice.judged); err != nil {
			return nil, err
		}
	}
	choice.decided = true
	return choice.source, nil
}

// IsStandalone reports whether the client judges rollouts by itself. The first call may ask the cluster.
// With [StandaloneNever], it fails if the cluster definitely has no Rollstamp.
func (c *Client) IsStandalone(ctx context.Context) (bool, error) {
	if c.choice != nil && c.choice.mode == StandaloneNever && c.source.notInstalled(ctx) {
		return false, errNotInstalled(c.String())
	}
	alone, err := c.chooseSource(ctx)
	return alone != nil, err
}

// Close ends the watches that a standalone client has started. Any other client has nothing to close.
func (c *Client) Close() error {
	if c.choice != nil {
		c.choice.turn <- struct{}{}
		defer func() { <-c.choice.turn }()
		if c.choice.source != nil {
			c.choice.source.stop()
		}
	}
	return nil
}

// BeforeWrite makes a standalone client watch a workload from now on, so that it sees what a write replaces. An undo needs that.
// It does nothing if the server judges, or for a resource that is not judged.
func (c *Client) BeforeWrite(ctx context.Context, resource schema.GroupResource, namespace, name string) error {
	alone, err := c.chooseSource(ctx)
	if alone == nil {
		return err
	}
	if kind := alone.judged.Kinds.Serving(resource); kind != nil {
		return alone.loop.Follow(ctx, eventloop.Subject{Kind: kind, Namespace: namespace, Name: name}, "")
	}
	return nil
}

// judgingTargets is [Client.judging] for a question. Only the server knows an ID.
func (c *Client) judgingTargets(ctx context.Context, targets []Target) (*Client, error) {
	if !slices.ContainsFunc(targets, func(t Target) bool { return t.ID != "" }) {
		return c.judging(ctx)
	}
	return c, c.requireServer("a lookup by ID")
}

func (c *Client) requireServer(what string) error {
	if c.choice != nil && c.choice.mode == StandaloneAlways {
		return fmt.Errorf("%s needs Rollstamp's server, so leave out --standalone; %s", what, wording.HowToInstall)
	}
	return nil
}

func errNotInstalled(host string) error {
	return fmt.Errorf("this needs Rollstamp's server, and the cluster at %s does not have Rollstamp installed; check --context, or %s", host, wording.HowToInstall)
}

// followWrites makes a standalone client watch each workload from its earliest reply.
func (c *Client) followWrites(ctx context.Context, replies ...*workload.Workload) error {
	alone, isAlone := c.source.(*standaloneSource)
	if !isAlone {
		return nil
	}
	earliest := map[eventloop.Subject]string{}
	for _, w := range replies {
		kind, err := alone.judged.Kinds.Of(w.Reference())
		if err != nil {
			continue
		}
		subject := eventloop.Subject{Kind: kind, Namespace: w.Namespace, Name: w.Name}
		if order, unknown := resourceversion.CompareResourceVersion(w.ResourceVersion, earliest[subject]); unknown != nil || order < 0 {
			earliest[subject] = w.ResourceVersion
		}
	}
	var all errgroup.Group
	all.SetLimit(concurrentLookups)
	for subject, version := range earliest {
		all.Go(func() error {
			if _, err := ask(ctx, c, func(ctx context.Context) (struct{}, error) {
				return struct{}{}, alone.loop.Follow(ctx, subject, version)
			}); err != nil {
				return c.explain(ctx, err, subject.Namespace)
			}
			return nil
		})
	}
	return all.Wait()
}

// announceStandalone says once that the client judges by itself, if it does.
func (c *Client) announceStandalone() {
	if !c.isStandalone() {
		return
	}
	c.choice.announce.Do(func() {
		if c.choice.mode == StandaloneAlways {
			c.say("standalone: judging here, with no server and no history")
		} else {
			c.say("standalone: the cluster has no Rollstamp server, so judging here, with no history")
		}
	})
}

func (c *Client) isStandalone() bool {
	_, alone := c.source.(*standaloneSource)
	return alone
}

// unwatched answers for a write that a standalone client did not see. newest is the workload's latest rollout, or nil.
// Only a workload that still has the very same spec shows how that write stands.
func unwatched(w *workload.Workload, newest *v1.RolloutRecord) *v1.RolloutRecord {
	if newest != nil && w.Spec.Digest != "" && newest.Status.SpecDigest == w.Spec.Digest && newest.Status.ObservedGeneration >= w.Generation {
		return newest
	}
	r := &v1.RolloutRecord{Spec: v1.RolloutRecordSpec{Workload: w.Reference()}}
	if newest != nil {
		r = newest
	}
	r = unobserved(r, w.Generation)
	r.Namespace, r.Spec.Images = w.Namespace, w.Spec.Images
	r.Status.Message = fmt.Sprintf("generation %d was replaced while nothing was watching, and the API server no longer has its versions", w.Generation)
	return r
}
