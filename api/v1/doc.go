// Package v1 holds the types of the rollstamp.dev/v1 API.
//
// A [RolloutRecord] tells how one write to a Deployment, StatefulSet or
// DaemonSet ended. The API serves get, list and watch, and takes no write but [RolloutClaims].
//
// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.rollstamp.v1
// +groupName=rollstamp.dev
package v1
