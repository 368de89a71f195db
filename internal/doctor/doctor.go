// Package doctor checks the path from a write to its verdict, with the caller's
// own rights, and says how to mend what is broken. It changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// checkTimeout allows for every webhook's own time-out.
const checkTimeout = 15 * time.Second

type level string

const (
	fine    level = "ok"
	warning level = "warn"
	failure level = "FAIL"
	// skipped is a check that the caller may not make, or that an earlier failure rules out.
	skipped level = "skip"
)

// finding is the outcome of one check.
type finding struct {
	level     level
	says, fix string
}

func (l level) f(format string, args ...any) finding {
	return finding{level: l, says: fmt.Sprintf(format, args...)}
}

func (f finding) fixedBy(format string, args ...any) finding {
	f.fix = fmt.Sprintf(format, args...)
	return f
}

type checker struct {
	host, namespace string
	typed           *typed.Client
	dynamic         dynamic.Interface
	rollstamp       *protocol.Client

	// These hold results of earlier checks, for later checks to use.
	labels       map[string]string
	status       *v1.RollstampStatus
	notInstalled bool
}

type check struct {
	name string
	run  func(context.Context) finding
}

// checksFor returns the checks that follow the one of the cluster.
func (e *checker) checksFor(ctx context.Context, standalone bool) []check {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if absent, _ := e.rollstamp.Absent(ctx); absent && standalone {
		return e.standaloneChecks()
	}
	return []check{
		{"API", e.api}, {"rights", e.rights}, {"namespace", e.coverage}, {"webhook", e.webhook}, {"certificates", e.certificates},
		{"recorder", e.recorder}, {"controllers", e.controllers}, {"kinds", e.kinds}, {"disk", e.disk}, {"versions", e.versions},
	}
}

// Run runs the checks and calls say with each line of the report. It returns an error if any check failed.
// If standalone is true, a cluster with no installation is healthy.
func Run(ctx context.Context, config *rest.Config, namespace string, standalone bool, say func(line string)) error {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext, config.QPS = rest.NoWarnings{}, -1
	e := &checker{host: config.Host, namespace: namespace}
	var errs [3]error
	e.typed, errs[0] = typed.New(config)
	e.dynamic, errs[1] = dynamic.NewForConfig(config)
	e.rollstamp, errs[2] = protocol.NewClient(config)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}

	failed := 0
	checks := []check{{"cluster", e.cluster}}
	for i := 0; i < len(checks); i++ {
		check := checks[i]
		limited, cancel := context.WithTimeout(ctx, checkTimeout)
		f := check.run(limited)
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		say(fmt.Sprintf("%-5s %-13s %s", f.level, check.name, f.says))
		if f.fix != "" {
			say(fmt.Sprintf("%-19s Fix: %s", "", f.fix))
		}
		if f.level == failure {
			if failed++; i == 0 {
				return errors.New("without the cluster, nothing else can be checked")
			}
		} else if i == 0 {
			checks = append(checks, e.checksFor(ctx, standalone)...)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of the checks failed", failed)
	}
	return nil
}
