package workload

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLastWriteOf(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
	entry := func(manager string, second int64, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Time: &metav1.Time{Time: at(second)}, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	const none, one, two = `{}`, `{"f:image":{}}`, `{"f:image":{},"f:args":{}}`
	status := entry("controller", 9, one)
	status.Subresource = "status"
	type entries = []metav1.ManagedFieldsEntry
	before := entries{entry("helm", 1, two), entry("bob", 2, none)}
	for name, c := range map[string]struct {
		after    entries
		newImage bool
		want     LastWrite
	}{
		"a new manager":                         {entries{entry("helm", 1, one), before[1], entry("ann", 2, one), status}, true, LastWrite{"ann", at(2), true}},
		"an earlier manager writes again":       {entries{entry("helm", 5, two), before[1]}, true, LastWrite{"helm", at(5), true}},
		"it takes a field in the same second":   {entries{entry("helm", 1, one), entry("bob", 2, one)}, false, LastWrite{"bob", at(2), true}},
		"it sets an image in the same second":   {before, true, LastWrite{"bob", at(2), true}},
		"someone only removes a field":          {entries{entry("helm", 1, one), before[1]}, false, LastWrite{"", at(2), false}},
		"the controller only writes its status": {entries{before[0], before[1], status}, false, LastWrite{"", at(2), false}},
		"managedFields have been cleared":       {nil, true, LastWrite{}},
	} {
		require.Equal(t, c.want, LastWriteOf(before, c.after, c.newImage), name)
	}
}
