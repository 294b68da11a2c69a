package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector lets a small heap grow by some megabytes between collections,
// which saves time, and a big one by only a small part, which saves memory: it
// is then mostly listings, which are not garbage.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/cpu/classes/gc/total:cpu-seconds"},
		{Name: "/cpu/classes/gc/mark/idle:cpu-seconds"},
		{Name: "/cpu/classes/total:cpu-seconds"},
	}
	pace := pacer{since: usage{at: time.Now()}}
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		metrics.Read(samples)
		pace.observe(usage{time.Now(), samples[1].Value.Float64() - samples[2].Value.Float64(), samples[3].Value.Float64()})
		debug.SetGCPercent(pace.growthPercent(samples[0].Value.Uint64()))
		runtime.AddCleanup(new([32]byte), afterCollection, struct{}{})
	}
	afterCollection(struct{}{})
}

// usage is the seconds that the collector has taken, of those that all cores had.
type usage struct {
	at                   time.Time
	collector, available float64
}

// pacer gives a big heap more room for as long as collecting it is a big part of
// the work, as in a million requests. A burst of some seconds is not worth the memory.
type pacer struct {
	since usage
	// strain is 0, 1 or 2.
	strain int
}

func (p *pacer) observe(now usage) {
	if now.at.Sub(p.since.at) < 20*time.Second {
		return
	}
	switch share := (now.collector - p.since.collector) / (now.available - p.since.available); {
	case share > 0.15:
		p.strain = min(p.strain+1, 2)
	case share < 0.05:
		p.strain = max(p.strain-1, 0)
	}
	p.since = now
}

func (p *pacer) growthPercent(live uint64) int {
	const tiny, headroom = 6 << 20, 28 << 20
	if live < tiny {
		return 100 // as in a scan, which makes little garbage
	}
	return min(max(int(100*headroom/live), 8<<p.strain), 200)
}
