package inventory

import (
	"context"
	"database/sql"
	"time"

	"github.com/riverqueue/river"

	"github.com/treehaul/treehaul/internal/database"
)

// The two queues. Roots that are known to take long have their own, so that the others never wait behind them.
const (
	quickQueue = "inventory_quick"
	slowQueue  = "inventory_slow"
)

const (
	// slice is how long a job may keep roots waiting, and what makes a root slow.
	slice = 2 * time.Second
	// A batch is closed at either of these.
	batchTime  = 250 * time.Millisecond
	batchRoots = 100
	// What a root that was never scanned is expected to take.
	guessLocal = time.Millisecond
	guessS3    = 50 * time.Millisecond
	// dispatchRoots bounds one transaction.
	dispatchRoots = 2000
)

// jobArgs is a River job: some roots to scan in turn, or a parent to list.
type jobArgs struct {
	Roots []int64 `json:"roots"`
}

func (jobArgs) Kind() string { return "inventory_scan" }

type dueRoot struct {
	id                   int64
	expected             time.Duration
	urgent, parent, inS3 bool
}

// dispatch queues some of the roots that are due, and reports whether there may be more.
func (w *worker) dispatch(ctx context.Context) (more bool, err error) {
	cutoff := w.cutoff.Load()
	const unclaimed = ` FROM inventory_roots WHERE due_at <= $1 AND job_id IS NULL`
	if some, err := collect(ctx, w.db.Read, readID, "SELECT id"+unclaimed+" LIMIT 1", cutoff); len(some) == 0 {
		return false, err
	}
	err = w.transact(ctx, func(tx database.BulkTx) error {
		due, err := collect(ctx, tx, func(rows *sql.Rows, r *dueRoot) error {
			return rows.Scan(&r.id, &r.expected, &r.urgent, &r.parent, &r.inS3)
		}, "SELECT id, expected_us * 1000, requests > 0, kind = 'parent', substr(path, 1, 5) = 's3://'"+unclaimed+
			" ORDER BY due_at LIMIT $2"+w.dialect("", " FOR UPDATE SKIP LOCKED"), cutoff, dispatchRoots)
		if more = len(due) == dispatchRoots; len(due) == 0 {
			return err
		}
		jobs := pack(due, w.slots)
		inserted, err := w.river.InsertManyTx(ctx, tx.Tx, jobs)
		if err != nil {
			return err
		}
		var among string
		marks := make([][]any, len(jobs))
		for i, job := range jobs {
			var ids string
			among, ids = w.among(job.Args.(jobArgs).Roots)
			marks[i] = []any{ids, inserted[i].Job.ID}
		}
		return tx.ExecEach(ctx, "UPDATE inventory_roots SET job_id = $2 WHERE "+among, marks)
	})
	return more && err == nil, err
}

// pack makes jobs of roots, keeping their order. Batches are small enough to give every slot one.
func pack(due []dueRoot, slots int) (jobs []river.InsertManyParams) {
	type batch struct {
		roots    []int64
		expected time.Duration
	}
	emit := func(roots []int64, queue string, urgent bool) {
		// A second attempt is a new job, made when the roots are found unclaimed.
		opts := &river.InsertOpts{Queue: queue, Priority: 2, MaxAttempts: 1}
		if urgent {
			opts.Priority = 1
		}
		jobs = append(jobs, river.InsertManyParams{Args: jobArgs{roots}, InsertOpts: opts})
	}
	most := min(max(len(due)/slots, 1), batchRoots)
	open := map[bool]*batch{false: {}, true: {}} // by urgency
	for _, r := range due {
		switch {
		case r.expected >= slice:
			emit([]int64{r.id}, slowQueue, r.urgent || r.parent)
			continue
		case r.parent:
			emit([]int64{r.id}, quickQueue, true)
			continue
		case r.expected == 0 && r.inS3:
			r.expected = guessS3
		case r.expected == 0:
			r.expected = guessLocal
		}
		b := open[r.urgent]
		b.roots, b.expected = append(b.roots, r.id), b.expected+r.expected
		if len(b.roots) >= most || b.expected >= batchTime {
			emit(b.roots, quickQueue, r.urgent)
			*b = batch{}
		}
	}
	for urgent, b := range open {
		if len(b.roots) > 0 {
			emit(b.roots, quickQueue, urgent)
		}
	}
	return jobs
}
