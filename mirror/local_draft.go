package mirror

import (
	"context"
	"io/fs"

	"github.com/treehaul/treehaul/internal/localfs"
)

// A draft holds no more than a killed run can afford to lose, and pays only
// for several files.
const (
	draftLeast    = 2
	draftMost     = 2048
	draftBytes    = 64 << 20
	draftFileSize = 1 << 20
)

// drafter returns localTarget's draft for the plan.
func (l *localRoute) drafter(p *plan) func(context.Context, *worker, *localfs.Dir, *pair) bool {
	small := map[*pair][]*step{}
	var bytes int64
	for i := range p.steps {
		s := &p.steps[i]
		if i == 0 || s.dir != p.steps[i-1].dir {
			bytes = 0
		}
		if s.dir.to == nil && s.action == transfer && s.from.info.Mode.IsRegular() && s.reuse == nil &&
			s.size() < draftFileSize && bytes < draftBytes && len(small[s.dir]) < draftMost {
			small[s.dir], bytes = append(small[s.dir], s), bytes+s.size()
		}
	}
	return func(ctx context.Context, w *worker, parent *localfs.Dir, dir *pair) bool {
		return len(small[dir]) >= draftLeast && l.fillDraft(ctx, w, parent, dir, small[dir])
	}
}

// fillDraft leaves whatever goes wrong to the ordinary way, which reports it.
func (l *localRoute) fillDraft(ctx context.Context, w *worker, parent *localfs.Dir, dir *pair, steps []*step) bool {
	from, err := w.src.At(dir.src)
	if err != nil {
		return false
	}
	draft, err := parent.NewDraft()
	if err != nil {
		return false
	}
	defer draft.Discard()
	written := steps[:0]
	for _, s := range steps {
		if ctx.Err() == nil && l.draftFile(ctx, from, draft, s) == nil {
			written = append(written, s)
		}
	}
	if draft.Publish(dir.from.name) != nil {
		return false
	}
	l.report(dir.parent, dir.from.name+"/", Created, 0)
	for _, s := range written {
		l.meter.AddBytes(s.sent)
		_ = l.settle(ctx, s, nil)
		s.action = done
	}
	l.meter.Files.Add(int64(len(written)))
	return true
}

func (l *localRoute) draftFile(ctx context.Context, from *localfs.Dir, draft *localfs.Draft, s *step) error {
	src, err := from.OpenSource(s.from.name)
	if err != nil {
		return err
	}
	defer src.Discard()
	s.sent = 0
	create := func(perm fs.FileMode) (*localfs.Temp, error) { return draft.NewFile(s.name(), perm) }
	temp, err := l.duplicate(ctx, src, create, func(n int64) { s.sent += n })
	if err != nil {
		return err
	}
	defer temp.Discard()
	if err := temp.Publish(s.name(), false); err != nil {
		return err
	}
	*s.from.info, s.proved = src.Info, src.Cacheable
	l.noteCopy(s, temp.File, temp.Volume)
	return nil
}
