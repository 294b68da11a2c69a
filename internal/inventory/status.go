package inventory

import (
	"context"
	"time"
)

// MaxProblems bounds Status.Problems.
const MaxProblems = 20

// Status is the state of the whole inventory.
type Status struct {
	Roots, Parents, Workers int64
	Files, Bytes            int64
	// Backlog is the roots that are due and in no running job; Scanning are the others that are due.
	Backlog, Scanning int64
	BacklogAge        time.Duration
	// Stale roots have had no result for twice their interval.
	NeverScanned, Stale int64
	OldestResult        time.Duration
	// Failed includes parents.
	Failed, Emptied, Incomplete int64
	// Problems are some of the last three, the worst first.
	Problems []Root
}

// Status sums up every root.
func (inv *Inventory) Status(ctx context.Context) (Status, error) {
	s, err := inv.counts(ctx)
	if err != nil || s.Failed+s.Emptied+s.Incomplete == 0 {
		return s, err
	}
	s.Problems, err = inv.roots(ctx, "state IN ('failed', 'emptied', 'incomplete') ORDER BY failures DESC, state, kind, path LIMIT $1", MaxProblems)
	return s, err
}

func (inv *Inventory) counts(ctx context.Context) (s Status, err error) {
	const running = "COALESCE(job_id, 0) IN (SELECT id FROM river_job WHERE state = 'running')"
	now := inv.Now().UnixMilli()
	var firstDue, firstResult int64
	err = inv.db.Read.QueryRowContext(ctx, `SELECT
			COUNT(*), COUNT(*) - COUNT(scanned_at), CAST(COALESCE(SUM(files), 0) AS BIGINT), CAST(COALESCE(SUM(bytes), 0) AS BIGINT),
			COUNT(*) FILTER (WHERE due_at <= $1), COUNT(*) FILTER (WHERE `+running+`),
			COALESCE(MIN(due_at) FILTER (WHERE due_at <= $1 AND NOT `+running+`), $1), COALESCE(MIN(scanned_at), $1),
			COUNT(*) FILTER (WHERE COALESCE(scanned_at, added_at) + 2 * every_ms < $1),
			COUNT(*) FILTER (WHERE state = 'failed'), COUNT(*) FILTER (WHERE emptied), COUNT(*) FILTER (WHERE state = 'incomplete')
		FROM inventory_roots WHERE kind = 'root' AND gone_at IS NULL`, now).Scan(
		&s.Roots, &s.NeverScanned, &s.Files, &s.Bytes, &s.Backlog, &s.Scanning, &firstDue, &firstResult, &s.Stale, &s.Failed, &s.Emptied, &s.Incomplete)
	if err != nil {
		return s, err
	}
	var failedParents int64
	err = inv.db.Read.QueryRowContext(ctx, `SELECT COUNT(*), COUNT(*) FILTER (WHERE state = 'failed'),
		(SELECT COUNT(*) FROM inventory_workers WHERE expires_at >= $1) FROM inventory_roots WHERE kind = 'parent'`, now).Scan(&s.Parents, &failedParents, &s.Workers)
	s.Failed, s.Backlog = s.Failed+failedParents, max(s.Backlog-s.Scanning, 0)
	s.BacklogAge, s.OldestResult = time.Duration(now-firstDue)*time.Millisecond, time.Duration(max(now-firstResult, 0))*time.Millisecond
	return s, err
}
