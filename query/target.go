package query

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/dburl"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// kindSpelling matches a kind as kubectl takes it, and no rollout ID, since that starts with a digit.
var kindSpelling = lazyregexp.New(`^[A-Za-z][-.A-Za-z0-9]*$`)

// Target names a rollout: by its ID, by its workload, or by the reply to a write (see [ReplyOf] and [ReadReplies]).
type Target struct {
	// ID is a rollout ID. If it is set, the other fields must be empty.
	ID string
	// Kind and Name, such as Deployment and web, mean the workload's latest rollout, which may be someone else's.
	Kind, Name string
	// Group is the API group of a custom kind. It can be left out unless two kinds have the same name.
	Group string
	// Image selects the workload's rollout that has this image, instead of the latest.
	// Generation selects the rollout that this generation belongs to. At most one of the two can be set.
	Image      string
	Generation int64

	// input names where the reply came from.
	reply *workload.Workload
	input string
}

// String returns the ID, or the workload as in deployment/web.
func (t Target) String() string { return cmp.Or(t.ID, wording.Workload(t.reference())) }

func (t Target) reference() v1.WorkloadReference {
	return v1.WorkloadReference{Kind: t.Kind, Group: t.Group, Name: t.Name}
}

// names reports whether the target is a workload. A custom kind must have been resolved.
func (t Target) names(w v1.WorkloadReference) bool {
	t, err := t.normalized()
	return err == nil && strings.EqualFold(t.Kind, w.Kind) && t.Group == w.Group && t.Name == w.Name
}

// normalized validates a target that a caller has filled in, and returns it with the ID or kind in canonical form.
func (t Target) normalized() (Target, error) {
	picks := t.Image != "" || t.Generation != 0
	if (t.ID != "" && (picks || t.Kind+t.Name != "")) || (t.reply != nil && picks) || (t.Image != "" && t.Generation != 0) || t.Generation < 0 {
		return t, errors.New("a target is an ID, a reply, or a workload with at most one of an image and a positive generation")
	}
	if t.reply != nil {
		return t, nil
	}
	parsed, err := parseTarget(strings.TrimSpace(t.String()))
	parsed.Image, parsed.Generation = t.Image, t.Generation
	return parsed, err
}

// ParseTargets reads arguments as the rollstamp command does: IDs, TYPE/NAME, or one TYPE and then names.
// A TYPE that may be a custom kind is kept as it was typed, until a client asks its cluster.
func ParseTargets(args ...string) ([]Target, error) {
	if len(args) > 1 && kindSpelling().MatchString(args[0]) && !isRecordResource(args[0]) {
		kind := args[0]
		args = slices.Clone(args[1:])
		for i := range args {
			args[i] = kind + "/" + args[i]
		}
	}
	targets := make([]Target, len(args))
	for i, arg := range args {
		var err error
		if targets[i], err = parseTarget(strings.TrimSpace(arg)); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

func parseTarget(arg string) (Target, error) {
	if dburl.PasswordIn(arg) != "" {
		return Target{}, errors.New("a connection string goes with --db")
	}
	resource, name, found := strings.Cut(arg, "/")
	if !found || isRecordResource(resource) {
		if !found {
			name = arg
		}
		id, _, err := stamp.ParseID(name)
		if err != nil {
			return Target{}, fmt.Errorf("%q is neither a rollout ID, which has 26 letters and digits, nor a workload such as deploy/web", arg)
		}
		return Target{ID: id}, nil
	}
	t, example := Target{Name: name}, resource
	t.Kind, t.Group, _ = strings.Cut(strings.ToLower(resource), ".")
	if kind := verdict.KnownKinds.Parse(resource); kind != nil {
		t.Kind, t.Group, example = kind.String(), workload.GroupOf(kind), kind.ShortName()
	} else if !kindSpelling().MatchString(resource) || slices.Contains(notWorkloads, strings.TrimSuffix(strings.ToLower(resource), ".apps")) {
		return Target{}, fmt.Errorf("%q is not a kind that Rollstamp records; name a %s", resource, strings.ToLower(verdict.BuiltinKinds.String()))
	}
	if !workload.ValidName(name) {
		return Target{}, fmt.Errorf("%q is not a valid name for a %s; name one as in %s/web", name, t.Kind, example)
	}
	return t, nil
}

// notWorkloads are kinds that people mistake for one. They are refused with no need to ask the cluster.
var notWorkloads = []string{"po", "pod", "pods", "rs", "replicaset", "replicasets", "svc", "cm", "configmap", "secret"}

// isRecordResource lets the output of -o name be passed back in.
func isRecordResource(text string) bool {
	name := strings.TrimSuffix(strings.ToLower(text), "."+v1.GroupVersion.Group)
	return name == v1.ResourceRecords || name+"s" == v1.ResourceRecords
}
