package query

import (
	"testing"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const laterID = "01arz3ndektsv4rrffq69g5faw"

var (
	succeeds  = becomes(v1.StateSucceeded)
	isDeleted = happens(v1.Event{Type: v1.EventWorkloadDeleted})
)

func TestSettling(t *testing.T) {
	const byID, byWorkload = anID + " --settle=30s", "deploy/web --settle=30s"
	runWaitCases(t, map[string]waitCase{
		"nothing happens":                 {line: byID, script: script{10: succeeds}, endsAt: 40, says: "its pods stayed up for 30s"},
		"a crash in the last second":      {line: byID, script: script{10: succeeds, 39: degrades(anID, 39)}, endsAt: 39, code: 10, says: "app exited"},
		"a crash in the first second":     {line: byID, script: script{10: succeeds, 11: degrades(anID, 11)}, endsAt: 11, code: 10},
		"a crash just after":              {line: byID, script: script{10: succeeds, 41: degrades(anID, 41)}, askedAt: 60, endsAt: 60},
		"a push":                          {line: byID, script: script{10: succeeds, 20: starts("second")}, endsAt: 40, code: 11, says: laterID},
		"a push just after":               {line: byID, script: script{10: succeeds, 41: starts("second")}, askedAt: 60, endsAt: 60},
		"a scale":                         {line: byID, script: script{10: succeeds, 20: starts("first")}, endsAt: 40},
		"a crash after a scale":           {line: byID, script: script{10: succeeds, 20: starts("first"), 30: degrades(laterID, 30)}, endsAt: 40, code: 10},
		"a scale to zero":                 {line: byID, script: script{10: succeeds, 20: happens(v1.Event{Type: v1.EventObserved, Replicas: new(int32(0))})}, endsAt: 40, code: 13},
		"no pods to settle":               {line: byID, script: script{10: happens(v1.Event{Type: v1.EventStateChanged, State: v1.StateSucceeded, Reason: v1.ReasonNoPods})}, endsAt: 10},
		"a deletion":                      {line: byID, script: script{10: succeeds, 20: isDeleted}, endsAt: 40, code: 12},
		"a deletion just after":           {line: byID, script: script{10: succeeds, 41: isDeleted}, askedAt: 60, endsAt: 60},
		"the time-out comes first":        {line: byID + " --timeout=39s", script: script{10: succeeds}, endsAt: 39, code: 14, says: "Not settled"},
		"it counts from a recovery":       {line: byWorkload, script: script{0: becomes(v1.StateFailed), 10: happens(v1.Event{Type: v1.EventRecovered})}, askedAt: 15, endsAt: 40},
		"a retry while the pods are down": {line: byWorkload, script: script{10: succeeds, 50: degrades(anID, 50)}, askedAt: 60, endsAt: 60, code: 10, says: "only 0 of 1 pods"},
		"a retry once they are back": {line: byWorkload, askedAt: 60, endsAt: 60,
			script: script{10: succeeds, 50: degrades(anID, 50), 55: func(s *simulation) { s.set(func() { s.available = 1 }) }}},
	})
}

func TestSettlingThroughAnOutage(t *testing.T) {
	const line = anID + " --settle=30s"
	outage := func(found ...func(*simulation)) script {
		return script{10: succeeds, 20: goesDown, 90: comesBack(20, found...)}
	}
	runWaitCases(t, map[string]waitCase{
		"nothing happened":                          {line: line, script: outage(), endsAt: 90},
		"a crash is dated within the window":        {line: line, script: outage(degrades(anID, 25)), endsAt: 90, code: 10},
		"a later crash may not have been the first": {line: line, script: outage(degrades(anID, 80)), endsAt: 90, code: 15},
		"a deletion has no date":                    {line: line, script: outage(isDeleted), endsAt: 90, code: 15},
		"it outlasts the time-out":                  {line: line + " --timeout=60s", script: outage(), endsAt: 60, code: 1},
		"the recorder is only behind":               {line: line, script: script{10: succeeds, 20: fallsBehind, 89: degrades(anID, 25), 90: catchesUp}, endsAt: 90, code: 10},
	})
}

func TestFailingFast(t *testing.T) {
	const line = anID + " --fail-fast"
	crashes, heals := problemAppears(v1.ProblemCrash), problemClears(v1.ProblemCrash)
	runWaitCases(t, map[string]waitCase{
		"a problem lasts":                               {line: line, script: script{10: crashes}, endsAt: 40, code: 10, says: "Gave up"},
		"it has lasted already":                         {line: line, script: script{10: crashes}, askedAt: 60, endsAt: 60, code: 10},
		"it heals in the last second":                   {line: line, script: script{10: crashes, 39: heals, 90: succeeds}, endsAt: 90},
		"it heals and comes back":                       {line: line, script: script{10: crashes, 30: heals, 35: crashes}, endsAt: 65, code: 10},
		"the older of two decides":                      {line: line, script: script{10: crashes, 20: problemAppears(v1.ProblemProbe)}, endsAt: 40, code: 10},
		"a setting keeps no pod down":                   {line: line, script: script{10: problemAppears(v1.ProblemSetting), 90: succeeds}, endsAt: 90},
		"a wait never counts":                           {line: line, script: script{10: waitsFor(v1.ProblemInitContainer), 90: succeeds}, endsAt: 90},
		"nothing counts while the controller is behind": {line: line, script: script{10: crashes, 20: waitsFor(v1.ProblemController), 90: succeeds}, endsAt: 90},
		"nor while the pods cannot be read":             {line: line, script: script{10: crashes, 20: waitsFor(v1.ProblemRecorder), 90: problemClears(v1.ProblemRecorder)}, endsAt: 90, code: 10},
		"it healed in an outage":                        {line: line, script: script{10: crashes, 20: goesDown, 90: comesBack(20, heals), 100: succeeds}, endsAt: 100},
		"it lasted through an outage":                   {line: line, script: script{10: crashes, 20: goesDown, 90: comesBack(20)}, endsAt: 90, code: 10},
		"it healed while it was behind":                 {line: line, script: script{10: crashes, 20: fallsBehind, 89: heals, 90: catchesUp, 100: succeeds}, endsAt: 100},
	})
}

func TestWhenAWaitEnds(t *testing.T) {
	const line = anID + " --timeout=1m"
	succeedsUndrained := happens(v1.Event{Type: v1.EventStateChanged, State: v1.StateSucceeded, Pods: &v1.PodCounts{Terminating: 1}})
	runWaitCases(t, map[string]waitCase{
		"with the verdict":                         {line: line, script: script{10: becomes(v1.StateFailed)}, endsAt: 10, code: 10},
		"at the time-out":                          {line: line, endsAt: 60, code: 14},
		"with a hold":                              {line: line, script: script{10: becomes(v1.StateHeld)}, endsAt: 10, code: 13},
		"after a hold that it waits out":           {line: line + " --wait-held", script: script{10: becomes(v1.StateHeld), 50: succeeds}, endsAt: 50},
		"with a hold that outlasts it":             {line: line + " --wait-held", script: script{10: becomes(v1.StateHeld)}, endsAt: 60, code: 13},
		"once drained":                             {line: line + " --for=drained", script: script{10: succeedsUndrained, 50: happens(v1.Event{Type: v1.EventDrained})}, endsAt: 50},
		"not drained":                              {line: line + " --for=drained", script: script{10: succeedsUndrained}, endsAt: 60, code: 14, says: "Not drained"},
		"after an outage":                          {line: anID, script: script{10: goesDown, 600: comesBack(10, succeeds)}, endsAt: 600},
		"after an outage that it began in":         {line: anID, script: script{0: goesDown, 600: comesBack(0, succeeds)}, askedAt: 10, endsAt: 600},
		"with no answer from one that cannot read": {line: line, script: script{10: waitsFor(v1.ProblemRecorder)}, endsAt: 60, code: 1, says: "not yet"},
		"with no answer in an outage":              {line: line, script: script{10: goesDown}, endsAt: 60, code: 1, says: "not reachable"},
		"with no answer from one that is late":     {line: line, script: script{10: fallsBehind}, endsAt: 65, code: 1, says: "behind the cluster"},
	})
}

func TestAnOldSuccessIsNotThePresent(t *testing.T) {
	const line = "deploy/web --generation=1"
	once, loops, staysUp := crashes(anID, false), crashes(anID, true), happens(v1.Event{Type: v1.EventHealthy})
	runWaitCases(t, map[string]waitCase{
		"nothing has happened":       {line: line, script: script{10: succeeds}, askedAt: 60, endsAt: 60},
		"its pods crash":             {line: line, script: script{10: succeeds, 20: loops}, askedAt: 60, endsAt: 60, code: 10, says: "app exited"},
		"by ID it stays":             {line: anID, script: script{10: succeeds, 20: loops}, askedAt: 60, endsAt: 60},
		"they crash under a scale":   {line: line, script: script{10: succeeds, 15: starts("first"), 20: crashes(laterID, true)}, askedAt: 60, endsAt: 60, code: 10},
		"it has been replaced":       {line: line, script: script{10: succeeds, 20: loops, 30: starts("second")}, askedAt: 60, endsAt: 60},
		"they have stayed up since":  {line: line, script: script{10: succeeds, 19: degrades(anID, 19), 20: loops, 40: staysUp}, askedAt: 60, endsAt: 60, says: "warning: "},
		"one crash, then it is up":   {line: line, script: script{10: succeeds, 55: once, 70: staysUp}, askedAt: 60, endsAt: 70},
		"one crash, then another":    {line: line, script: script{10: succeeds, 55: once, 70: loops}, askedAt: 60, endsAt: 70, code: 10},
		"one crash at the time-out":  {line: line + " --timeout=5s", script: script{10: succeeds, 55: once}, askedAt: 60, endsAt: 65, code: 14},
		"the recorder is late to it": {line: line, script: script{10: succeeds, 20: fallsBehind, 89: loops, 90: catchesUp}, askedAt: 60, endsAt: 90, code: 10},
		"its status stands in": {line: line, askedAt: 60, endsAt: 60,
			script: script{10: succeeds, 20: fallsBehind, 30: func(s *simulation) { s.set(func() { s.available = 1 }) }}},
	})
}
