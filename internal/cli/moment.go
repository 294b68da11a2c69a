package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// momentValue is a flag for a time, given as an age or as a local date.
func momentValue(moment *time.Time) funcValue {
	return func(text string) (err error) {
		*moment, err = parseMoment(strings.TrimSpace(text), time.Now())
		return err
	}
}

func parseMoment(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04", time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return moment, nil
		}
	}
	const day, longest = 24 * time.Hour, 250 * 365 * 24 * time.Hour
	// There is no "m", which is minutes to some and months to others.
	units := map[string]time.Duration{"s": time.Second, "min": time.Minute, "h": time.Hour, "d": day, "w": 7 * day, "mo": 30 * day, "y": 365 * day}
	suffix := strings.TrimLeft(text, "0123456789.")
	unit := units[strings.ToLower(strings.TrimSpace(suffix))]
	count, err := strconv.ParseFloat(strings.TrimSuffix(text, suffix), 64)
	if err != nil || unit == 0 || count*float64(unit) > float64(longest) {
		return time.Time{}, errors.New("want an age in s, min, h, d, w, mo or y, such as 30d, or a date such as 2024-05-31")
	}
	return now.Add(-time.Duration(count * float64(unit))), nil
}
