package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// garbagePercent is the default GOGC. It trades some CPU for memory, which is what a large cluster's recorder runs short of.
	garbagePercent = 25
	// minGarbage keeps a small heap from being collected for each page of an export, or each few hundred pods of a list.
	minGarbage = 32 << 20
)

// tuneGC sets GOGC for the live heap as it is now, and again after each collection.
func tuneGC() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// Go itself allows any heap 4 MiB for each 100 percent.
	debug.SetGCPercent(max(garbagePercent, int(100*minGarbage/max(live[0].Value.Uint64(), 4<<20))))
	runtime.AddCleanup(new(*byte), func(struct{}) { tuneGC() }, struct{}{})
}
