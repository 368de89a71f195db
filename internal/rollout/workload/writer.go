package workload

import (
	"bytes"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LastWrite is what managedFields say of the latest write to anything but the status.
type LastWrite struct {
	// Manager is its field manager, or empty if that cannot be told.
	Manager string
	// NotBefore is the latest time in managedFields, in whole seconds.
	// Dated is true if the write itself put that time there. One that only removes a field does not, nor does a write to /scale.
	NotBefore time.Time
	Dated     bool
}

// LastWriteOf compares the managedFields of two consecutive versions. newImage is true if the later one has an image that the earlier lacks.
func LastWriteOf(before, after []metav1.ManagedFieldsEntry, newImage bool) (write LastWrite) {
	var latest, gained []string
	for _, entry := range after {
		if entry.Subresource == "status" {
			continue
		}
		i := slices.IndexFunc(before, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == entry.Manager && e.Operation == entry.Operation && e.Subresource == entry.Subresource
		})
		redated := i < 0 || !entry.Time.Equal(before[i].Time)
		if redated || fieldCount(entry) > fieldCount(before[i]) {
			gained, write.Dated = append(gained, entry.Manager), write.Dated || entry.Time != nil
		}
		switch {
		case entry.Time == nil:
		case entry.Time.After(write.NotBefore):
			write.NotBefore, latest = entry.Time.UTC(), []string{entry.Manager}
		case entry.Time.Time.Equal(write.NotBefore):
			latest = append(latest, entry.Manager)
		}
	}
	// A manager that sets a field twice within a second leaves its entry as it was. So does anyone who only removes a field.
	if len(gained) == 0 && newImage {
		gained, write.Dated = latest, len(latest) > 0
	}
	if len(gained) == 1 {
		write.Manager = clip(gained[0], maxWordBytes)
	}
	return write
}

func fieldCount(entry metav1.ManagedFieldsEntry) int {
	if entry.FieldsV1 == nil {
		return 0
	}
	return bytes.Count(entry.FieldsV1.GetRawBytes(), []byte("{"))
}
