package backend

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/store"
)

// Terms are what a field selector takes besides the fields of a record.
var Terms = []string{
	v1.FieldImage, v1.FieldCommit, v1.FieldSince, v1.FieldUntil, v1.FieldRunningAt, v1.FieldTimeline, v1.FieldActorName, v1.FieldID, v1.FieldCurrent, v1.FieldChanges,
}

// minIDPrefix characters are shared by the IDs of about 17 minutes.
const minIDPrefix = 6

func parseFilter(namespace string, options metav1.ListOptions) (store.Filter, error) {
	filter := store.Filter{Namespace: namespace}
	selector, errFields := fields.ParseSelector(options.FieldSelector)
	byLabels, err := labels.Parse(options.LabelSelector)
	if err = cmp.Or(errFields, err); err == nil {
		filter.Labels = byLabels
		err = takeTerms(selector, &filter)
	}
	if err != nil {
		return filter, apierrors.NewBadRequest(err.Error())
	}
	return filter, nil
}

// takeTerms fills in filter from a field selector.
// Terms that are not plain fields of a record, such as the image and the time range, get their own part of the filter.
// The rest go into filter.Fields.
func takeTerms(selector fields.Selector, filter *store.Filter) error {
	taken := map[string]bool{}
	var plain []fields.Selector
	for _, term := range selector.Requirements() {
		switch isField, differs := !slices.Contains(Terms, term.Field), term.Operator == selection.NotEquals; {
		case isField && differs:
			plain = append(plain, fields.OneTermNotEqualSelector(term.Field, term.Value))
		case isField:
			plain = append(plain, fields.OneTermEqualSelector(term.Field, term.Value))
		case differs || taken[term.Field]:
			return fmt.Errorf("%s can be given once, with =", term.Field)
		default:
			if err := takeTerm(term.Field, term.Value, filter); err != nil {
				return err
			}
		}
		taken[term.Field] = true
	}
	if filter.Changes && !filter.RunningAt.IsZero() {
		return fmt.Errorf("%s and %s cannot be given together", v1.FieldChanges, v1.FieldRunningAt)
	}
	// A client that names no group means Kubernetes' own kind, and not a custom kind of the same name.
	named, _ := selector.RequiresExactMatch(v1.FieldWorkloadKind)
	if kind := verdict.BuiltinKinds.Parse(named); kind != nil && !taken[v1.FieldWorkloadGroup] {
		plain = append(plain, fields.OneTermEqualSelector(v1.FieldWorkloadGroup, workload.GroupOf(kind)))
	}
	filter.Fields = fields.AndSelectors(plain...)
	return nil
}

func takeTerm(name, value string, filter *store.Filter) error {
	times := map[string]*time.Time{v1.FieldSince: &filter.Since, v1.FieldUntil: &filter.Until, v1.FieldRunningAt: &filter.RunningAt}
	switch name {
	case v1.FieldTimeline:
		filter.Brief = value == "false"
	case v1.FieldCurrent:
		filter.Current = value == "true"
	case v1.FieldChanges:
		filter.Changes = value == "true"
	case v1.FieldActorName:
		filter.Actor = value
	case v1.FieldImage:
		filter.Image = images.Search(value)
	case v1.FieldID:
		if filter.IDPrefix = strings.ToLower(value); len(value) < minIDPrefix {
			return fmt.Errorf("%s takes at least the first %d characters of an ID, not %q", name, minIDPrefix, value)
		}
	case v1.FieldCommit:
		if filter.Commit = strings.ToLower(value); !commits.IsSHA(filter.Commit) {
			return fmt.Errorf("%s takes 4 to 64 hexadecimal digits, not %q", name, value)
		}
	default:
		if times[name].UnmarshalText([]byte(value)) != nil {
			return fmt.Errorf("%s takes a time such as 2026-03-01T14:05:00Z, not %q", name, value)
		}
	}
	return nil
}
