package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FirstPage is the name of a journal's first page.
const FirstPage = "first"

// RolloutJournal is one page of the hash-chained journal, or of a check of it.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type RolloutJournal struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Chain is the namespace's name and UID. It is empty for the whole journal.
	Chain string `json:"chain,omitempty"`
	// Lines are JSON Lines, and may be none. Those of the last page end with a signed checkpoint.
	Lines string `json:"lines,omitempty"`
	// Next is the name of the next page. The last one has none.
	Next string `json:"next,omitempty"`
	// Percent is roughly how much has been gone through.
	Percent int32 `json:"percent,omitempty"`
	// Fault is where a check found the records or indexes to disagree with the journal.
	Fault string `json:"fault,omitempty"`
}
