package mirror

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/localfs"
)

// localTarget is what every route into a directory shares: publishing files
// whole, keeping backups, and deleting.
type localTarget struct {
	*run
	plan *plan
	// resumed are the paths of the temporary files that this run continues.
	resumed map[string]bool
	// draft, if set, may make a missing directory with files in it, and reports whether it did.
	draft func(ctx context.Context, w *worker, parent *localfs.Dir, dir *pair) bool

	mu, flushing sync.Mutex
	// unsynced files wait for one sync of their volume, and only then get their names.
	unsynced []finished
}

// finished is a file that is ready for its name.
type finished struct {
	step *step
	dir  *localfs.Dir // held by temp
	temp *localfs.Temp
	// published is called while the file is still open.
	published func()
}

var (
	// errQueued means that a later flush reports the step.
	errQueued    = errors.New("queued")
	errCollision = errors.New("this file system takes the name for that of another entry (it differs only in case or accents)")
)

// writeAll runs write for each step, again if its source changed, and reports it.
func (t *localTarget) writeAll(ctx context.Context, load budget.Load, steps []*step, write func(context.Context, *worker, *step) error) error {
	err := t.eachStep(ctx, load, steps, func(ctx context.Context, w *worker, s *step) error {
		if s.dir.failed.Load() {
			return nil // its directory's error speaks for it
		}
		err := localfs.RetryChanged(func() error { return write(ctx, w, s) })
		if errors.Is(err, errQueued) {
			return t.flush(ctx, t.batchSize(load))
		}
		return t.settle(ctx, s, err)
	})
	if flushErr := t.flush(context.WithoutCancel(ctx), 1); err == nil {
		err = flushErr
	}
	return err
}

// commit publishes temp as the step's file, and discards it either way.
func (t *localTarget) commit(ctx context.Context, dir *localfs.Dir, s *step, temp *localfs.Temp, published func()) error {
	f := finished{s, dir, temp, published}
	if t.opts.Fsync {
		if localfs.CanSyncVolume && temp.Volume.Local && s.size() < syncAlone {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.unsynced = append(t.unsynced, f)
			return errQueued
		}
		if err := temp.Sync(); err != nil {
			temp.Discard()
			return atTarget(err)
		}
	}
	return t.publish(ctx, f)
}

func (t *localTarget) publish(ctx context.Context, f finished) error {
	defer f.temp.Discard()
	err := t.place(ctx, f.dir, f.step, func(replace bool) error { return atTarget(f.temp.Publish(f.step.name(), replace)) })
	if err == nil {
		f.published()
	}
	return err
}

// put publishes the entry that create makes under a temporary name.
func (t *localTarget) put(ctx context.Context, dir *localfs.Dir, s *step, create func(temp string) error) error {
	return t.place(ctx, dir, s, func(replace bool) error { return dir.Put(s.name(), replace, create) })
}

// place gives an entry its name through publish, overwriting only what is meant to go.
func (t *localTarget) place(ctx context.Context, dir *localfs.Dir, s *step, publish func(replace bool) error) error {
	if s.to == nil {
		if err := publish(false); !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := checkNewcomer(dir, s.name(), false); err != nil {
			return atTarget(err)
		}
	}
	if err := t.backUp(ctx, dir, s); err != nil {
		return atTarget(err)
	}
	return publish(true)
}

// checkNewcomer accepts an entry that appeared since the listing, such as a
// concurrent run's, but not another name that the file system takes for this one.
func checkNewcomer(dir *localfs.Dir, name string, wantDir bool) error {
	spelled, err := dir.Spells(name)
	if err != nil {
		return err
	}
	if !spelled {
		return errCollision
	}
	info, err := dir.Stat(name)
	if err == nil && info.Mode.IsDir() != wantDir {
		return syscall.EEXIST
	}
	return err
}

func (t *localTarget) remove(ctx context.Context, steps []*step) error {
	// A renamed file's new name must be durable before its old one goes.
	if err := t.syncDirs(); err != nil {
		return err
	}
	return t.removeAll(ctx, steps)
}

func (t *localTarget) removeAll(ctx context.Context, steps []*step) error {
	for _, batch := range removalOrder(steps) {
		err := t.eachStep(ctx, budget.Disk, batch, func(ctx context.Context, w *worker, s *step) error {
			dir, err := w.dst.At(s.dir.dst)
			if err == nil {
				err = t.removeOne(ctx, dir, s)
			}
			return t.settle(ctx, s, localfs.IgnoreMissing(err))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// removalOrder is the files, then the directories a level at a time from the deepest.
func removalOrder(steps []*step) [][]*step {
	batches := byDepth(slices.DeleteFunc(slices.Clone(steps), isFile), func(s *step) int { return s.dir.depth })
	batches = append(batches, slices.DeleteFunc(steps, func(s *step) bool { return !isFile(s) }))
	slices.Reverse(batches)
	return batches
}

func (t *localTarget) removeOne(ctx context.Context, dir *localfs.Dir, s *step) error {
	if s.to.dir != nil {
		if err := t.backUpDir(s); err != nil {
			return err
		}
		return dir.RemoveDir(s.name())
	}
	now, err := dir.Stat(s.name())
	if err != nil {
		return err
	}
	// Deleting one name of a file moves the ctime under its others.
	if was := s.to.info; now.Mode != was.Mode || now.Size != was.Size || now.Mtime != was.Mtime || was.Nlink == 1 && now.Ctime != was.Ctime {
		return errors.New("it changed since it was listed, so it stays")
	}
	if err := t.backUp(ctx, dir, s); err != nil {
		return err
	}
	return dir.Remove(s.name())
}
