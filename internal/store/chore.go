package store

import (
	"context"
	"time"
)

// Chore is scheduled work, named by the column from which its next run is counted.
type Chore string

// The chores.
const (
	ChoreGC     Chore = "last_gc"
	ChoreBackup Chore = "last_backup"
)

// choreRetry is how soon a chore that failed, or whose node died, is due again.
const choreRetry = time.Hour

// RunIfDue calls do if a chore is due and no other node has taken it.
func (s *Store) RunIfDue(ctx context.Context, chore Chore, every time.Duration, do func() error) (ran bool, err error) {
	due := func(q querier) (bool, error) {
		var last int64
		err := q.row("SELECT " + string(chore) + " FROM store").Scan(&last)
		return err == nil && s.now().Sub(time.Unix(0, last)).Abs() >= every, err
	}
	if ran, err = due(s.reader(ctx)); !ran {
		return false, err
	}
	stamp, began := "UPDATE store SET "+string(chore)+" = $1", s.now().UnixNano()
	err = s.write(ctx, func(t *tx) error {
		if ran, err = due(t.querier); !ran {
			return err
		}
		return t.exec(stamp, began-int64(max(every-choreRetry, 0)))
	})
	if !ran || err != nil {
		return false, err
	}
	if err := do(); err != nil {
		return true, err
	}
	return true, s.write(ctx, func(t *tx) error { return t.exec(stamp, began) })
}
