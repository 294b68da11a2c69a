package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	day           = 24 * time.Hour
	longestPeriod = 36500 * day
)

// periodValue is a flag for a duration that is not negative, and may be in days.
type periodValue time.Duration

func (v *periodValue) Type() string { return "period" }

func (v *periodValue) String() string {
	if d := time.Duration(*v); d%day != 0 {
		return d.String()
	} else if d == 0 {
		return "0"
	}
	return strconv.Itoa(int(time.Duration(*v)/day)) + "d"
}

func (v *periodValue) Set(text string) error {
	d, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 64)
		d = time.Duration(min(days, uint64(longestPeriod/day))) * day
	}
	if err != nil || d < 0 {
		return errors.New("want a period such as 90m, 12h or 30d")
	}
	*v = periodValue(min(d, longestPeriod))
	return nil
}
