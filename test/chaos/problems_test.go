package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestAControllerMayStandStillOnlyForAWorkloadThatWasJustMadeAgain(t *testing.T) {
	began := time.Now()
	for name, c := range map[string]struct {
		former     string
		deletedAgo time.Duration
		pods       map[types.UID]*podHistory
		want       bool
	}{
		"it got no pod":                   {former: "web", deletedAgo: time.Second, want: true},
		"it got one after the rollout":    {former: "web", deletedAgo: time.Second, pods: map[types.UID]*podHistory{"a": {created: began.Add(time.Hour)}}, want: true},
		"it got one during the rollout":   {former: "web", deletedAgo: time.Second, pods: map[types.UID]*podHistory{"a": {created: began.Add(time.Second)}}},
		"the deletion was long ago":       {former: "web", deletedAgo: time.Hour},
		"the deletion was of a later one": {former: "web", deletedAgo: -time.Hour},
		"another name was deleted":        {former: "api", deletedAgo: time.Second},
	} {
		own := &life{kind: "DaemonSet", name: "web", podHistories: c.pods}
		former := &life{kind: "DaemonSet", name: c.former, deleted: began.Add(-c.deletedAgo)}
		a := audit{life: own, round: &round{world: &world{account: &account{lives: map[string]*life{"own": own, "former": former}}}}}
		require.Equal(t, c.want, a.isReal(v1.Problem{Reason: "NoReasonGiven"}, span{from: began, to: began.Add(time.Minute)}), name)
	}
}
