package webhook

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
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

// fieldManager is the one that the request names. Without one the API server
// takes the user agent, which reaches a webhook only through managedFields.
func fieldManager(req admission.Request, object, stored *objectJSON) string {
	var options metav1.UpdateOptions
	if json.Unmarshal(req.Options.Raw, &options) == nil && options.FieldManager != "" {
		return options.FieldManager
	}
	var newest metav1.ManagedFieldsEntry
	for _, entry := range object.Metadata.ManagedFields {
		untouched := slices.ContainsFunc(stored.Metadata.ManagedFields, func(old metav1.ManagedFieldsEntry) bool {
			return equality.Semantic.DeepEqual(old, entry)
		})
		if !untouched && entry.Subresource == "" && !entry.Time.Before(newest.Time) {
			newest = entry
		}
	}
	return newest.Manager
}
