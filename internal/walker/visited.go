package walker

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/treehaul/treehaul/internal/localfs"
)

// visited keeps a walk from entering a directory twice.
//
// Unless symlinks are followed, two paths to a directory first meet at a root
// or at the top of a bind mount, so only those need be remembered. Where paths
// may meet, the entry is put off until the workers have nothing else to do:
// then the choice does not depend on which of them was quicker.
type visited[S any] struct {
	all bool // remember every directory
	// These are read-only during the walk.
	roots, bound map[localfs.ID]bool
	mountPoints  map[string]bool

	mu      sync.Mutex
	entered map[localfs.ID]struct{}
	putOff  []task[S]
}

// lateEntry is a directory that another path may lead to.
type lateEntry struct {
	localfs.Entry
	path    string
	link    *localfs.Info // of the symlink that leads to it, if one does
	entered bool          // by another path
}

// newVisited also returns the roots without their repeats.
func newVisited[S any](roots []Root[S], opts *Options) (*visited[S], []Root[S]) {
	v := &visited[S]{
		all: opts.Follow, roots: map[localfs.ID]bool{}, bound: map[localfs.ID]bool{},
		mountPoints: map[string]bool{}, entered: map[localfs.ID]struct{}{},
	}
	mounts := cmp.Or(opts.Mounts, new(localfs.Mounts))
	distinct := make([]Root[S], 0, len(roots))
	for _, root := range roots {
		// The walk reports a root that cannot be read.
		if info, err := localfs.StatBase(root.Path); err == nil && info.Ino != 0 {
			if v.roots[info.ID()] {
				continue
			}
			v.roots[info.ID()] = true
		}
		distinct = append(distinct, root)
		points, known := mounts.Repeated(root.Path, opts.OneFileSystem)
		v.all = v.all || !known
		for _, rel := range points {
			if opts.Filter.Excludes(rel, true) {
				continue // perhaps because it hangs
			}
			path := localfs.Place{Base: root.Path}.Path(rel)
			if info, err := localfs.LstatBase(path); err == nil {
				v.bound[info.ID()], v.mountPoints[path] = true, true
			}
		}
	}
	return v, distinct
}

// admit reports whether the subdirectory e of dir belongs in the batch at hand.
func (v *visited[S]) admit(dir *Dir[S], e *localfs.Entry, link *localfs.Info) bool {
	switch {
	case link != nil || v.bound[e.ID()]:
		late := &lateEntry{Entry: localfs.Entry{Name: strings.Clone(e.Name), Info: e.Info}, link: link}
		late.path = dir.Place.Path(late.Name)
		dir.pending.Add(1)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.putOff = append(v.putOff, task[S]{dir: dir, late: late})
		return false
	case v.all && e.Ino != 0:
		v.mu.Lock()
		defer v.mu.Unlock()
		return v.claim(e.ID())
	}
	return !v.roots[e.ID()]
}

func (v *visited[S]) claim(id localfs.ID) bool {
	_, entered := v.entered[id]
	v.entered[id] = struct{}{}
	return !entered && !v.roots[id]
}

// settle gives each directory that was put off to the most direct of its
// paths, and returns their tasks. No worker may be running.
func (v *visited[S]) settle() []task[S] {
	if v == nil {
		return nil
	}
	tasks := v.putOff
	v.putOff = nil
	slices.SortFunc(tasks, func(a, b task[S]) int {
		return cmp.Or(cmp.Compare(v.detour(a.late), v.detour(b.late)), cmp.Compare(a.late.path, b.late.path))
	})
	for _, t := range tasks {
		t.late.entered = !v.claim(t.late.ID())
	}
	return tasks
}

func (v *visited[S]) detour(e *lateEntry) int {
	switch {
	case e.link != nil:
		return 2
	case v.mountPoints[e.path]:
		return 1
	}
	return 0
}
