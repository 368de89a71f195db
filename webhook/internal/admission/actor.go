package admission

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func actor(req admission.Request, object, stored *objectJSON) v1.Actor {
	actor := v1.Actor{
		Username:     req.UserInfo.Username,
		Groups:       req.UserInfo.Groups,
		FieldManager: fieldManager(req, object, stored),
	}
	if ids := req.UserInfo.Extra[user.CredentialIDKey]; len(ids) > 0 {
		actor.CredentialID = ids[0]
	}
	return actor
}

// fieldManager returns the field manager that the request names.
// If it names none, the API server derives one from the user agent, which a webhook can see only in managedFields.
func fieldManager(req admission.Request, object, stored *objectJSON) string {
	if named := namedManager(req); named != "" {
		return named
	}
	var newest metav1.ManagedFieldsEntry
	for _, entry := range object.Metadata.ManagedFields {
		// An entry that has only lost fields may belong to another manager, from whom this write took them.
		earlier := slices.ContainsFunc(stored.Metadata.ManagedFields, func(old metav1.ManagedFieldsEntry) bool {
			return old.Manager == entry.Manager && old.Operation == entry.Operation && old.Subresource == entry.Subresource &&
				old.Time.Equal(entry.Time) && fieldBytes(entry) <= fieldBytes(old)
		})
		if !earlier && entry.Subresource == "" && !entry.Time.Before(newest.Time) {
			newest = entry
		}
	}
	return newest.Manager
}

func namedManager(req admission.Request) string {
	var options metav1.UpdateOptions
	_ = json.Unmarshal(req.Options.Raw, &options) // a request without options names none
	return options.FieldManager
}

func fieldBytes(entry metav1.ManagedFieldsEntry) int {
	if entry.FieldsV1 == nil {
		return 0
	}
	return len(entry.FieldsV1.GetRawBytes())
}
