package fleet

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// maxSilence is the heartbeat age at which a recorder no longer counts as up to date. It is several heartbeat intervals.
const maxSilence = 20 * time.Second

// RequireCurrent fails unless a cluster's recorder was up to date a moment ago.
func (f *Fleet) RequireCurrent(cluster string) error {
	silent, err := f.members[slices.Index(f.Names(), cluster)].silent()
	if silent {
		return fmt.Errorf("no recorder of cluster %s has been heard of lately, so this may have changed; see how it last stood with: rollstamp describe", cluster)
	}
	return err
}

func (m member) silent() (bool, error) {
	_, silence, err := m.history.SinceHeartbeat()
	return err == nil && silence > maxSilence, err
}

func (m member) addCoverage(all, own *v1.Coverage) (*v1.Coverage, error) {
	_, silence, err := m.history.SinceHeartbeat()
	if err != nil {
		return nil, err
	}
	cluster := v1.ClusterCoverage{Name: m.name, Began: own.Began, Latest: metav1.Now(), PrunedBefore: own.PrunedBefore, Current: silence <= maxSilence}
	if !cluster.Current {
		cluster.Latest = *later(&own.Latest, &metav1.Time{Time: time.Now().Add(-silence)})
	}
	if all == nil {
		all = &v1.Coverage{Began: own.Began}
	} else if own.Began.Before(&all.Began) {
		all.Began = own.Began
	}
	all.Latest, all.PrunedBefore = *later(&all.Latest, &cluster.Latest), later(all.PrunedBefore, own.PrunedBefore)
	all.Gaps, all.Clusters = m.addGaps(all.Gaps, own.Gaps), append(all.Clusters, cluster)
	return all, nil
}

func (m member) addGaps(all, own []v1.Gap) []v1.Gap {
	for _, gap := range own {
		gap.Cluster = m.name
		all = append(all, gap)
	}
	slices.SortStableFunc(all, func(a, b v1.Gap) int { return a.To.Compare(b.To.Time) })
	return all
}

func later(a, b *metav1.Time) *metav1.Time {
	if a == nil || a.Before(b) {
		return b
	}
	return a
}
