package walker

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"
	"unsafe"

	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/localfs"
)

// A stat slower than this waited for the disk. Such calls go through the
// scheduler, so that other workers can wait alongside.
const warmStat = 8 * time.Microsecond

type worker[S any] struct {
	tasks   *stack[S]
	visitor *Visitor[S]
	base    localfs.Cursor
	reader  localfs.Reader
	batch   Batch[S]
	path    []byte
	cold    bool
}

func (w *worker[S]) run(ctx context.Context) error {
	defer w.tasks.stop()
	for {
		next, ok := w.tasks.pop()
		if !ok {
			return nil
		}
		if err := w.read(ctx, next); err != nil {
			return err
		}
		for dir := next.dir; dir != nil && dir.pending.Add(-1) == 0; dir = dir.Parent {
			if w.visitor.Leave != nil {
				if err := w.visitor.Leave(w.batch.Worker, dir); err != nil {
					return err
				}
			}
		}
	}
}

func (w *worker[S]) read(ctx context.Context, t task[S]) error {
	dir, handle := t.dir, t.handle
	if handle == nil {
		var err error
		if handle, err = w.open(dir); err != nil {
			return w.fail(dir, "", err)
		}
	}
	defer handle.Close()
	for more := true; more; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		entries, last, err := w.reader.Read(handle)
		if err != nil {
			if err := w.fail(dir, "", err); err != nil {
				return err
			}
		}
		more = !last
		if more && w.tasks.idle.Load() > 0 {
			// An idle worker reads on in a huge directory while this one stats.
			dir.pending.Add(1)
			w.tasks.push(task[S]{dir: dir, handle: handle.Hold()})
			more = false
		}
		if err := w.visit(dir, handle, entries); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker[S]) open(dir *Dir[S]) (*localfs.Dir, error) {
	base, err := w.base.At(localfs.Place{Base: dir.Place.Base})
	if err != nil {
		return nil, err
	}
	handle, err := base.Sub(dir.Place.Rel)
	if err != nil || dir.Parent != nil {
		return handle, err
	}
	info, err := handle.Stat(".")
	if err != nil {
		handle.Close()
		return nil, err
	}
	dir.dev, dir.local = info.Dev, !w.batch.opts.MayHang && handle.Volume().Local
	return handle, nil
}

func (w *worker[S]) fail(dir *Dir[S], name string, err error) error {
	isRoot := dir.Parent == nil && name == ""
	if errors.Is(err, fs.ErrNotExist) && !isRoot {
		return nil
	}
	return w.visitor.Error(dir, strings.Clone(name), err)
}

func (w *worker[S]) visit(dir *Dir[S], handle *localfs.Dir, entries []localfs.Entry) error {
	b, opts := &w.batch, w.batch.opts
	b.Dir, b.Handle, b.Entries, b.Excluded, b.found = dir, handle, entries[:0], b.Excluded[:0], b.found[:0]
	started, direct := time.Now(), dir.local && !w.cold
	for i := range entries {
		e := &entries[i]
		var err error
		untyped := e.Mode == fs.ModeIrregular
		if untyped {
			err = handle.Fill(e, direct)
		}
		if err == nil && opts.Filter != nil && w.excluded(dir, e) {
			b.Excluded = append(b.Excluded, *e)
			continue
		}
		if !untyped && (!opts.TypesOnly || opts.OneFileSystem && e.Mode.IsDir()) {
			err = handle.Fill(e, direct)
		}
		if err == nil {
			b.Entries = append(b.Entries, *e)
		} else if err := w.fail(dir, e.Name, err); err != nil {
			return err
		}
	}
	w.cold = time.Since(started) > warmStat*time.Duration(len(entries)+1)
	if err := w.visitor.Batch(b); err != nil {
		return err
	}
	w.tasks.push(b.found...)
	return nil
}

func (w *worker[S]) excluded(dir *Dir[S], e *localfs.Entry) bool {
	w.path = w.path[:0]
	if dir.Place.Rel != "" {
		w.path = append(append(w.path, dir.Place.Rel...), '/')
	}
	w.path = append(w.path, e.Name...)
	path := unsafe.String(&w.path[0], len(w.path))
	return w.batch.opts.Filter.Decide(path, e.Mode.IsDir(), dir.Verdict) == filter.Excluded
}

// ownedJoin is localfs.JoinRel with a result that never shares name's memory.
func ownedJoin(dir, name string) string {
	if dir == "" {
		return strings.Clone(name)
	}
	return dir + "/" + name
}
