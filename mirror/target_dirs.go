package mirror

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/localfs"
	"github.com/treehaul/treehaul/internal/walker"
)

// aliasFinder returns the differ's alias for a destination directory.
func (r *run) aliasFinder(ctx context.Context) func(*pair, string, *node) bool {
	return func(p *pair, name string, listed *node) bool {
		dir, err := p.dst.Open()
		if err != nil {
			return false
		}
		defer dir.Close()
		if _, err := dir.Stat(name); err != nil {
			return false
		}
		if listed.dir != nil && listed.dir.sealed && !r.opts.Delete {
			// Nothing is deleted, so listing it unfiltered is safe.
			listed.dir.sealed = r.listLocal(ctx, []walker.Root[listing]{{Path: p.dst.Path(name), State: listing{into: listed.dir}}}, nil) != nil
		}
		return true
	}
}

func pairDepth(p *pair) int { return p.depth }

// eachPair calls fn for dirs, a level of depth at a time.
func (t *localTarget) eachPair(ctx context.Context, levels [][]*pair, op string, fn func(*worker, *pair) error) error {
	for _, level := range levels {
		err := t.each(ctx, budget.Disk, len(level), func(ctx context.Context, w *worker, i int) error {
			dir := level[i]
			if dir.parent != nil && dir.parent.failed.Load() {
				dir.failed.Store(true)
			} else if err := fn(w, dir); err != nil {
				dir.failed.Store(true)
				return t.failPath(ctx, op, dir.dst.Path(""), err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// makeDirs readies the destination for the plan's files.
func (t *localTarget) makeDirs(ctx context.Context, p *plan, perm func(*pair) fs.FileMode) error {
	t.plan = p
	for _, dir := range p.dirs {
		unlock(dir)
	}
	for i := range p.doomed {
		unlock(p.doomed[i].dir)
	}
	t.sweep(p)
	for _, s := range pick(p.respelled, every) {
		if err := respell(s); err != nil {
			if stop := t.errors.Add("rename", s.dir.dst.Path(s.to.name), err); stop != nil {
				return stop
			}
		}
	}
	if err := t.removeAll(ctx, pick(p.obstacles, every)); err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(p.dirs), func(dir *pair) bool { return dir.to != nil })
	return t.eachPair(ctx, byDepth(missing, pairDepth), "create", func(w *worker, dir *pair) error {
		dir.touched = true
		if dir.parent == nil {
			return makeRoot(dir, perm(dir))
		}
		parent, err := w.dst.At(dir.parent.dst)
		if err != nil {
			return err
		}
		name := dir.from.name
		if t.draft != nil && t.draft(ctx, w, parent, dir) {
			return nil
		}
		if err = parent.Mkdir(name, perm(dir)); errors.Is(err, fs.ErrExist) {
			err = checkNewcomer(parent, name, true)
		}
		if err == nil {
			t.report(dir.parent, name+"/", Created, 0)
		}
		return err
	})
}

func makeRoot(dir *pair, perm fs.FileMode) error {
	parent, _ := localfs.Split(trimSlashes(dir.dst.Base))
	if err := os.MkdirAll(parent.Base, 0o777); err != nil {
		return err
	}
	err := os.Mkdir(dir.dst.Base, perm.Perm())
	if info, _ := localfs.LstatBase(dir.dst.Base); errors.Is(err, fs.ErrExist) && info.Mode.IsDir() {
		if spelledOtherwise(dir.dst.Base) {
			return errCollision
		}
		return nil
	}
	return err
}

// unlock makes a read-only directory writable until finishDirs.
func unlock(p *pair) {
	if p.to == nil || !p.touched || p.borrowed || p.unlocked || p.to.info.Mode&0o700 == 0o700 {
		return
	}
	if dir, err := p.dst.Open(); err == nil {
		defer dir.Close()
		p.unlocked = dir.Chmod(".", p.to.info.Mode|0o700) == nil
	}
}

// sweep removes the temporary files that no live run holds and this one will not resume.
func (t *localTarget) sweep(p *plan) {
	for _, littered := range p.littered {
		dir, err := littered.dst.Open()
		if err != nil {
			continue
		}
		for _, name := range littered.to.dir.temps {
			if !t.resumed[littered.dst.Path(name)] {
				_ = dir.Sweep(name)
			}
		}
		dir.Close()
	}
}

// sweepBorrowed is sweep for the directory that takes a copy's single files. It
// may be huge, so it is listed only where files are written under temporary names.
func sweepBorrowed(p *plan) {
	i := slices.IndexFunc(p.dirs, func(dir *pair) bool { return dir.borrowed && dir.touched })
	if i < 0 {
		return
	}
	dir, err := p.dirs[i].dst.Open()
	if err != nil {
		return
	}
	defer dir.Close()
	if volume := dir.Volume(); volume.Local && volume.Tracked {
		return
	}
	var reader localfs.Reader
	for last := false; !last && err == nil; {
		var entries []localfs.Entry
		entries, last, err = reader.Read(dir)
		for i := range entries {
			if localfs.IsTempName(entries[i].Name) {
				_ = dir.Sweep(entries[i].Name)
			}
		}
	}
}

// respell gives an entry of a case-blind destination the source's spelling.
func respell(s *step) error {
	dir, err := s.dir.dst.Open()
	if err != nil {
		return err
	}
	defer dir.Close()
	// A direct rename would be from the name to itself, which does nothing.
	// The detour is no temporary name, so that no sweep can take the entry.
	detour := localfs.TempName(rand.Uint64()) + "-renamed"
	if err := dir.Rename(s.to.name, detour); err != nil {
		return err
	}
	if err := dir.Rename(detour, s.from.name); err != nil {
		return errors.Join(err, dir.Rename(detour, s.to.name))
	}
	s.to.name = s.from.name
	return nil
}

// finishDirs sets the directories' metadata, deepest first, since a mode may
// bar the way down.
func (t *localTarget) finishDirs(ctx context.Context, p *plan, current func(*pair) bool, set func(*worker, *pair, *localfs.Source) error) error {
	stale := slices.DeleteFunc(slices.Clone(p.dirs), func(dir *pair) bool { return dir.borrowed || dir.failed.Load() || current(dir) })
	for i := range p.doomed {
		// A directory that was to go, but stayed, gets its old mode back.
		if dir := p.doomed[i].dir; dir.from == nil && dir.unlocked {
			stale, dir.unlocked = append(stale, dir), false
		}
	}
	levels := byDepth(stale, pairDepth)
	slices.Reverse(levels)
	err := t.eachPair(ctx, levels, "set the mode and time of", func(w *worker, dir *pair) error {
		handle, err := w.dst.At(dir.dst)
		if dir.from == nil {
			if err == nil {
				err = handle.Chmod(".", dir.to.info.Mode)
			} else if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
				return nil // a file or symlink has taken its place
			}
			return localfs.IgnoreMissing(err)
		}
		var self *localfs.Source
		if err == nil {
			self, err = handle.OpenSelf()
		}
		if err == nil {
			defer self.Discard()
			err = set(w, dir, self)
		}
		// The user may be allowed to fill a root that is not theirs.
		if dir.parent == nil && dir.to != nil && errors.Is(err, fs.ErrPermission) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.syncDirs()
}
