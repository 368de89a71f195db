package ui

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// matchType is what was found. Except for a rollout, it is also the name of the filter that selects it.
type matchType string

const (
	matchRollout  matchType = "rollout"
	matchWorkload matchType = "workload"
	matchImage    matchType = "image"
	matchActor    matchType = "actor"
	matchCommit   matchType = "commit"
)

var matchTypes = []matchType{matchRollout, matchWorkload, matchActor, matchImage, matchCommit}

type match struct {
	Type  matchType `json:"type"`
	Value string    `json:"value"`
	// Namespace is set for a workload.
	Namespace string `json:"namespace,omitempty"`
	// Exact is false if the text is only a part of the name.
	Exact  bool   `json:"exact,omitempty"`
	Latest *brief `json:"latest,omitempty"`
}

const (
	// surelyID is the length from which the start of an ID is no short SHA or tag by chance.
	surelyID = 10
	// maxWords bounds the requests that a pasted paragraph causes.
	maxWords = 8
)

var (
	separators = lazyregexp.New(`[^\pL\pN]+`)
	idPrefix   = lazyregexp.New(`^0[0-9a-hjkmnp-tv-z]{5,25}$`)
	nameLike   = lazyregexp.New(`[\pL\pN](?:[-\pL\pN_.:/@+]*[\pL\pN])?`)
	// escapes are a terminal's colours, and white space as JSON spells it. Both put a letter right before an ID.
	escapes = lazyregexp.New(`(\x1b|\\u001b|\\x1b|\\033)\[[0-9;]+m|\\[nrt]`)
)

// searchText is what someone typed or pasted, without the punctuation round it.
type searchText struct {
	// ids and shas may be cut short.
	ids, shas []string
	names     []searchName
}

type searchName struct {
	text  string
	image func(v1.RunningImage) bool
	// part is the text in lower case if it may be a part of a name. The words of a sentence must match whole.
	part string
}

func parseSearch(typed string) (t searchText) {
	typed = strings.TrimSpace(typed)
	plain := escapes().ReplaceAllString(typed, " ")
	tokens := slices.DeleteFunc(separators().Split(strings.ToLower(plain), -1), func(token string) bool { return token == "" })
	for _, token := range tokens {
		if idPrefix().MatchString(token) && len(t.ids) < maxWords {
			t.ids = append(t.ids, token)
		}
		if commits.IsSHA(token) && (len(tokens) == 1 || len(token) >= commits.ShortLength) && len(t.shas) < maxWords {
			t.shas = append(t.shas, token)
		}
	}
	words := nameLike().FindAllString(plain, maxWords)
	for _, word := range words {
		t.names = append(t.names, searchName{text: word, image: images.Search(word)})
	}
	if len(words) == 1 {
		t.names[0].part = strings.ToLower(words[0])
	}
	// A user's name can have spaces and any other character.
	if typed != "" && !slices.Contains(words, typed) {
		t.names = append(t.names, searchName{text: typed, image: images.Search(typed), part: strings.ToLower(typed)})
	}
	return t
}

// lookups returns a field selector for each thing that the text may be the whole name of.
func (t searchText) lookups() (terms []fields.Set) {
	for _, sha := range t.shas {
		terms = append(terms, fields.Set{v1.FieldCommit: sha})
	}
	for _, name := range t.names {
		if name.part != "" {
			terms = append(terms, fields.Set{v1.FieldWorkloadName: name.part[strings.LastIndex(name.part, "/")+1:]}, fields.Set{v1.FieldActorName: name.text}, fields.Set{v1.FieldImage: name.text})
		}
	}
	return terms
}

// matches returns what the text names in each record.
func (t searchText) matches(records []v1.RolloutRecord) (found []match) {
	for i := range records {
		r, first := &records[i], len(found)
		for _, commit := range commits.Of(r) {
			if slices.ContainsFunc(t.shas, func(sha string) bool { return commits.Same(sha, commit) }) {
				found = append(found, match{Type: matchCommit, Value: commit, Exact: true})
			}
		}
		for _, name := range t.names {
			found = append(found, name.matches(r)...)
		}
		for n := first; n < len(found); n++ {
			found[n].Latest = briefOf(r)
		}
	}
	return found
}

func (n searchName) isPartOf(name string) bool {
	return n.part != "" && strings.Contains(strings.ToLower(name), n.part)
}

func (n searchName) matches(r *v1.RolloutRecord) (found []match) {
	if exact := n.namesWorkload(r); exact || n.isPartOf(r.Namespace+"/"+r.Spec.Workload.Name) {
		found = append(found, match{Type: matchWorkload, Value: wording.WorkloadName(r), Namespace: r.Namespace, Exact: exact})
	}
	actor := strings.TrimPrefix(actorOf(r.Spec.Actor), "system:serviceaccount:")
	if exact := r.Spec.Actor.IsNamed(n.text) || strings.EqualFold(actor, n.text); exact || n.isPartOf(actor) {
		found = append(found, match{Type: matchActor, Value: actor, Exact: exact})
	}
	for _, image := range r.Spec.Images {
		// A part of the repository's name finds the repository once, and not each of its tags.
		switch repository := repositoryOf(image); {
		case n.image(v1.RunningImage{Image: image}):
			found = append(found, match{Type: matchImage, Value: n.text, Exact: true})
		case n.isPartOf(repository):
			found = append(found, match{Type: matchImage, Value: repository})
		case n.isPartOf(image):
			found = append(found, match{Type: matchImage, Value: image})
		}
	}
	if slices.ContainsFunc(r.Status.Ran, func(ran v1.RunningImage) bool { return !ran.Inherited && n.image(ran) }) {
		found = append(found, match{Type: matchImage, Value: n.text, Exact: true})
	}
	return found
}

// namesWorkload takes NAME, TYPE/NAME and NAMESPACE/NAME.
func (n searchName) namesWorkload(r *v1.RolloutRecord) bool {
	w := r.Spec.Workload
	before, name, qualified := strings.Cut(strings.ToLower(n.text), "/")
	if !qualified || name != w.Name {
		return !qualified && before == w.Name
	}
	kind := verdict.KnownKinds.Parse(before)
	custom, _, _ := strings.Cut(before, ".")
	return before == r.Namespace || strings.EqualFold(custom, w.Kind) || (kind != nil && kind.String() == w.Kind)
}

func repositoryOf(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon]
	}
	return image
}
