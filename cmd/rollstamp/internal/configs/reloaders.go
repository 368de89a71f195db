package configs

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	reloaderDomain = "reloader.stakater.com"
	waveAnnotation = "wave.pusher.com/update-on-config-change"
)

// reloaderOf returns the name of the tool that a workload's annotations ask to restart it after a change, or "".
// By default, Reloader takes no notice of an object that comes or goes.
func reloaderOf(own, ofTemplate map[string]string, change Change, use Use) string {
	switch {
	case change.Created || change.Deleted:
		return ""
	case stakaterRestarts(own, ofTemplate, change, use.Named):
		return "Reloader"
	case own[waveAnnotation] == "true" && (use.File || use.Variable || use.SubPath || use.Init):
		return "Wave"
	}
	return ""
}

// stakaterRestarts applies the rules of Stakater's Reloader, with its default annotations.
func stakaterRestarts(own, ofTemplate map[string]string, change Change, named bool) bool {
	kind := strings.ToLower(string(change.Kind))
	byName, search := kind+"."+reloaderDomain+"/reload", reloaderDomain+"/search"
	auto, autoForKind := reloaderDomain+"/auto", kind+"."+reloaderDomain+"/auto"
	if change.Ignore || slices.Contains(splitList(own[kind+"s.exclude."+reloaderDomain+"/reload"]), change.Name) {
		return false
	}
	// The template's annotations count only if the workload has none of these itself.
	settings := ofTemplate
	for _, key := range []string{byName, search, auto, autoForKind} {
		if _, found := own[key]; found {
			settings = own
		}
	}
	isOn := func(key string) bool {
		on, _ := strconv.ParseBool(settings[key])
		return on
	}
	listed := slices.ContainsFunc(splitList(settings[byName]), func(pattern string) bool {
		matches, _ := regexp.MatchString("^"+pattern+"$", change.Name)
		return matches
	})
	return listed || (named && (isOn(auto) || isOn(autoForKind) || (settings[search] == "true" && change.Match)))
}

func splitList(list string) []string {
	items := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// mayReload reports whether annotations could have any reloader restart a workload.
func mayReload(annotations map[string]string) bool {
	for key := range annotations {
		if key == waveAnnotation || strings.Contains(key, reloaderDomain+"/") {
			return true
		}
	}
	return false
}
