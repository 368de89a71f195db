package backend

import (
	"cmp"
	"fmt"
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
	times := map[string]*time.Time{v1.FieldSince: &filter.Since, v1.FieldUntil: &filter.Until, v1.FieldRunningAt: &filter.RunningAt}
	taken := map[string]bool{}
	var plain []fields.Selector
	for _, term := range selector.Requirements() {
		moment, differs := times[term.Field], term.Operator == selection.NotEquals
		switch isField := moment == nil && term.Field != v1.FieldImage && term.Field != v1.FieldCommit && term.Field != v1.FieldTimeline; {
		case isField && differs:
			plain = append(plain, fields.OneTermNotEqualSelector(term.Field, term.Value))
		case isField:
			plain = append(plain, fields.OneTermEqualSelector(term.Field, term.Value))
		case differs || taken[term.Field]:
			return fmt.Errorf("%s can be given once, with =", term.Field)
		case term.Field == v1.FieldTimeline:
			filter.Brief = term.Value == "false"
		case term.Field == v1.FieldCommit:
			if filter.Commit = strings.ToLower(term.Value); !commits.IsSHA(filter.Commit) {
				return fmt.Errorf("%s takes 4 to 64 hexadecimal digits, not %q", term.Field, term.Value)
			}
		case moment == nil:
			filter.Image = images.Search(term.Value)
		case moment.UnmarshalText([]byte(term.Value)) != nil:
			return fmt.Errorf("%s takes a time such as 2026-03-01T14:05:00Z, not %q", term.Field, term.Value)
		}
		taken[term.Field] = true
	}
	// A client that names no group means Kubernetes' own kind, and not a custom kind of the same name.
	named, _ := selector.RequiresExactMatch(v1.FieldWorkloadKind)
	if kind := verdict.BuiltinKinds.Parse(named); kind != nil && !taken[v1.FieldWorkloadGroup] {
		plain = append(plain, fields.OneTermEqualSelector(v1.FieldWorkloadGroup, workload.GroupOf(kind)))
	}
	filter.Fields = fields.AndSelectors(plain...)
	return nil
}
