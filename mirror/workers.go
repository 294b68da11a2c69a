package mirror

import (
	"cmp"
	"context"
	"slices"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/localfs"
)

// compareAll gives each step that awaits comparison the action that decide returns.
func (r *run) compareAll(ctx context.Context, load budget.Load, p *plan, decide func(context.Context, *worker, *step) (action, error)) error {
	pending := pick(p.steps, func(s *step) bool { return s.action == compare })
	r.meter.Begin("comparing", int64(len(pending)), 0)
	return r.eachStep(ctx, load, pending, func(ctx context.Context, w *worker, s *step) error {
		var verdict action
		err := localfs.RetryChanged(func() (err error) {
			verdict, err = decide(ctx, w, s)
			return err
		})
		if err != nil {
			return r.fail(ctx, s, err)
		}
		s.action = verdict
		return nil
	})
}

// worker is what one goroutine keeps between steps.
type worker struct{ src, dst localfs.Cursor }

// each calls fn for every index below n on the workers for load.
func (r *run) each(ctx context.Context, load budget.Load, n int, fn func(ctx context.Context, w *worker, i int) error) error {
	workers := make([]worker, min(r.budget.Workers(load), n))
	defer func() {
		for i := range workers {
			workers[i].src.Close()
			workers[i].dst.Close()
		}
	}()
	return budget.Each(ctx, len(workers), n, func(ctx context.Context, worker, i int) error { return fn(ctx, &workers[worker], i) })
}

// eachStep calls fn for every step, and may reorder steps. Big files go first, so
// that none is left to run alone at the end. On a disk, a directory's small files
// go to one worker, since workers in one directory queue for its lock.
func (r *run) eachStep(ctx context.Context, load budget.Load, steps []*step, fn func(context.Context, *worker, *step) error) error {
	const big = 1 << 20
	bigFirst := func(a, b *step) int { return cmp.Compare(max(b.size(), big-1), max(a.size(), big-1)) }
	inTurn := func(ctx context.Context, w *worker, task []*step) error {
		for _, s := range task {
			if ctx.Err() != nil {
				break
			}
			if err := fn(ctx, w, s); err != nil {
				return err
			}
			r.meter.Files.Add(1)
		}
		return nil
	}
	if load == budget.Network {
		slices.SortStableFunc(steps, bigFirst)
		return r.each(ctx, load, len(steps), func(ctx context.Context, w *worker, i int) error { return inTurn(ctx, w, steps[i:i+1]) })
	}
	most := min(len(steps)/(4*r.budget.Workers(load))+1, 512)
	tasks := make([][]*step, 0, len(steps)/most)
	for start := 0; start < len(steps); {
		end := start + 1
		for steps[start].size() < big && end < len(steps) && end-start < most && steps[end].dir == steps[start].dir && steps[end].size() < big {
			end++
		}
		tasks, start = append(tasks, steps[start:end]), end
	}
	slices.SortStableFunc(tasks, func(a, b []*step) int { return bigFirst(a[0], b[0]) })
	return r.each(ctx, load, len(tasks), func(ctx context.Context, w *worker, i int) error { return inTurn(ctx, w, tasks[i]) })
}
