package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/dburl"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// target is what an argument names: a rollout by its ID, or a workload.
type target struct {
	id   string
	kind workload.Kind
	name string
}

func (t target) String() string {
	return strings.ToLower(t.kind.String()) + "/" + t.name
}

// parseTargets takes IDs, TYPE/NAME, and kubectl's TYPE NAME....
func parseTargets(args []string) ([]target, error) {
	if len(args) > 1 && parseKind(args[0]) != nil {
		kind := args[0]
		args = slices.Clone(args[1:])
		for i := range args {
			args[i] = kind + "/" + args[i]
		}
	}
	targets := make([]target, len(args))
	for i, arg := range args {
		var err error
		if targets[i], err = parseTarget(strings.TrimSpace(arg)); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

func parseTarget(arg string) (target, error) {
	if dburl.PasswordIn(arg) != "" {
		return target{}, errors.New("a connection string goes with --db")
	}
	resource, name, found := strings.Cut(arg, "/")
	if !found || isRecordResource(resource) {
		if !found {
			name = arg
		}
		id, _, err := stamp.ParseID(name)
		if err != nil {
			return target{}, fmt.Errorf("%q is neither a rollout ID, which has 26 letters and digits, nor a workload such as deploy/web", arg)
		}
		return target{id: id}, nil
	}
	kind := parseKind(resource)
	if kind == nil {
		return target{}, fmt.Errorf("%q is not a kind that Rollstamp records; name a %s", resource, strings.ToLower(verdict.KindNames()))
	}
	if !workload.ValidName(name) {
		return target{}, fmt.Errorf("%q is not a valid name for a %s; name one as in %s/web", name, kind, kind.ShortName())
	}
	return target{kind: kind, name: name}, nil
}

func parseKind(text string) workload.Kind {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	for _, kind := range verdict.Kinds {
		names := []string{kind.ShortName(), strings.ToLower(kind.String()), kind.Resource().Resource}
		if slices.Contains(names, name) && slices.Contains([]string{"", kind.Resource().Group, kind.Resource().Version + "." + kind.Resource().Group}, group) {
			return kind
		}
	}
	return nil
}

// isRecordResource lets the output of -o name be passed back in.
func isRecordResource(text string) bool {
	name := strings.TrimSuffix(strings.ToLower(text), "."+v1.GroupVersion.Group)
	return name == v1.ResourceRecords || name+"s" == v1.ResourceRecords
}
