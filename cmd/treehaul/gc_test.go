package main

import (
	"testing"
	"time"
)

func TestABigHeapGetsRoomOnlyWhileTheCollectorIsBusy(t *testing.T) {
	var pace pacer
	var now usage
	for i, phase := range []struct {
		seconds int
		share   float64
		percent int
	}{
		{20, 0.06, 8},
		{5, 0.35, 8}, // a burst
		{15, 0.06, 8},
		{20, 0.35, 16},
		{100, 0.35, 32},
		{100, 0.10, 32},
		{40, 0.01, 8},
	} {
		for range phase.seconds {
			now = usage{now.at.Add(time.Second), now.collector + phase.share, now.available + 1}
			pace.observe(now)
		}
		if got := pace.growthPercent(400 << 20); got != phase.percent {
			t.Errorf("after phase %d, the heap may grow by %d%%, not %d%%", i, got, phase.percent)
		}
	}
}
