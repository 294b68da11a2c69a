package cli

import (
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	now := time.Date(2024, 5, 31, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"90min": now.Add(-90 * time.Minute), "1.5d": now.Add(-36 * time.Hour), "2 W": now.AddDate(0, 0, -14), "1y": now.AddDate(0, 0, -365),
		"2024-02-29":                time.Date(2024, 2, 29, 0, 0, 0, 0, time.Local),
		"2024-05-31T14:00:00+02:00": now,
		"":                          {}, "7": {}, "6m": {}, "-1d": {}, "1,5d": {}, "9999y": {}, "01/02/2024": {}, "2023-02-29": {},
	} {
		if got, err := parseMoment(text, now); !got.Equal(want) || (err != nil) != want.IsZero() {
			t.Errorf("%q: %v, %v; want %v", text, got, err, want)
		}
	}
}
