package mirror

import (
	"context"
	"slices"

	"github.com/treehaul/treehaul/internal/budget"
)

// route is one kind of source and destination. Its methods that take steps
// report each through the run, and return only an error that stops it.
type route interface {
	// load is what the route's transfers wait for.
	load() budget.Load
	// identify replaces each compare action of the plan, mostly through
	// run.compareAll, and finds content to reuse.
	identify(ctx context.Context, p *plan) error
	// estimate is the number of bytes that transferring s would send.
	estimate(ctx context.Context, w *worker, s *step) int64
	// begin readies the destination: it clears the obstacles and makes the directories.
	begin(ctx context.Context, p *plan) error
	// write carries out the transfer, adjust and retime steps given.
	write(ctx context.Context, steps []*step) error
	// remove deletes entries, each directory after its content.
	remove(ctx context.Context, steps []*step) error
	// end is called after any begin, with the error that stopped the run, if any.
	end(ctx context.Context, p *plan, err error) error
}

// execute plans and applies the sync of roots.
func (r *run) execute(ctx context.Context, via route, d *differ, roots ...*pair) error {
	for _, root := range roots {
		d.steps = slices.Grow(d.steps, root.from.dir.count())
		d.diffDir(root)
	}
	if d.stop != nil {
		return d.stop
	}
	p := &d.plan
	if err := r.refuseDeletions(p, roots); err != nil {
		return err
	}
	if err := via.identify(ctx, p); err != nil {
		return err
	}
	for _, steps := range [][]step{p.steps, p.obstacles, p.doomed} {
		for i := range steps {
			if s := &steps[i]; s.action == transfer || s.action == remove {
				s.dir.touched = true
			} else if s.action == keep {
				_ = r.settle(ctx, s, nil)
			}
		}
	}
	if r.opts.DryRun {
		return r.rehearse(ctx, via, p)
	}
	return via.end(ctx, p, r.apply(ctx, via, p))
}

func (r *run) newDiffer() *differ {
	return &differ{opts: &r.opts, verifying: r.verifying, errors: &r.errors}
}

func needsWrite(s *step) bool {
	return s.action == transfer || s.action == adjust || s.action == retime
}

func (r *run) apply(ctx context.Context, via route, p *plan) error {
	early := pick(p.steps, func(s *step) bool { return needsWrite(s) && !s.late })
	late := pick(p.steps, func(s *step) bool { return needsWrite(s) && s.late })
	var bytes int64
	for i := range p.steps {
		if s := &p.steps[i]; s.action == transfer {
			bytes += s.size()
		}
	}
	r.meter.Begin("copying", int64(len(early)+len(late)), bytes)
	if err := via.begin(ctx, p); err != nil {
		return err
	}
	early = slices.DeleteFunc(early, func(s *step) bool { return s.action == done })
	if err := via.write(ctx, early); err != nil || len(p.doomed) == 0 {
		return err
	}
	if err := r.recheckSource(ctx, p.doomed); err != nil {
		return err
	}
	if !r.mayDelete(ctx, late) {
		return nil
	}
	r.meter.Begin("deleting", int64(len(p.doomed)), 0)
	if err := via.remove(ctx, pick(p.doomed, every)); err != nil || len(late) == 0 {
		return err
	}
	r.meter.Begin("copying", int64(len(late)), 0)
	return via.write(ctx, late)
}

// rehearse reports the plan as apply would report its outcome.
func (r *run) rehearse(ctx context.Context, via route, p *plan) error {
	transfers := pick(p.steps, func(s *step) bool { return s.action == transfer && !r.verifying })
	r.meter.Begin("estimating", int64(len(transfers)), 0)
	err := r.eachStep(ctx, via.load(), transfers, func(ctx context.Context, w *worker, s *step) error {
		s.sent = via.estimate(ctx, w, s)
		return nil
	})
	if err != nil {
		return err
	}
	planned := pick(p.obstacles, every)
	for _, dir := range p.dirs {
		if dir.to == nil && dir.parent != nil {
			planned = append(planned, dir.step())
		}
	}
	planned = append(planned, pick(p.steps, func(s *step) bool { return needsWrite(s) && !s.late })...)
	late := pick(p.steps, func(s *step) bool { return needsWrite(s) && s.late })
	if len(p.doomed) > 0 && (r.verifying || r.mayDelete(ctx, late)) {
		planned = slices.Concat(planned, pick(p.doomed, every), late)
	}
	for _, s := range planned {
		_ = r.settle(ctx, s, nil)
	}
	return nil
}

// step is the making of the directory, which is not a root.
func (p *pair) step() *step { return &step{dir: p.parent, from: p.from, to: p.to, action: transfer} }
