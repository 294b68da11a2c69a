package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// intervalValue is a flag for a time of a second or more: as Go spells it, or in days or weeks.
type intervalValue time.Duration

func (v *intervalValue) Type() string { return "duration" }

func (v *intervalValue) String() string {
	if *v == 0 {
		return ""
	}
	return showInterval(time.Duration(*v))
}

func (v *intervalValue) Set(text string) error {
	text = strings.TrimSpace(text)
	d, err := time.ParseDuration(text)
	if now := time.Now(); err != nil && !strings.Contains(text, "-") {
		var then time.Time
		then, err = parseMoment(text, now)
		d = now.Sub(then)
	}
	if err != nil || d < time.Second {
		return errors.New("want a time of a second or more, such as 90s, 30m, 6h or 7d")
	}
	*v = intervalValue(d)
	return nil
}

// showInterval spells d to the second, without the zeros of "1h0m0s".
func showInterval(d time.Duration) string {
	const day = 24 * time.Hour
	if d = d.Round(time.Second); d >= 3*day || d > 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
