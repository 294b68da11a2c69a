package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets a small heap grow by some megabytes between collections,
// which saves time, and a big one by only a small part, which saves memory: it
// is then mostly listings, which are not garbage.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		metrics.Read(live)
		debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))
		runtime.AddCleanup(new([32]byte), afterCollection, struct{}{})
	}
	afterCollection(struct{}{})
}

func growthPercent(live uint64) int {
	const tiny, headroom = 6 << 20, 28 << 20
	if live < tiny {
		return 100 // as in a scan, which makes little garbage
	}
	return int(min(max(100*headroom/live, 8), 200))
}
