package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

func formatTime(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func formatBytes(n int64) string { return humanize.BytesN(uint64(n), 3) }

func formatCount(n int64) string { return humanize.Comma(n) }
