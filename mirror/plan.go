package mirror

import (
	"sync/atomic"

	"github.com/treehaul/treehaul/internal/localfs"
)

// plan is everything that a run will do, decided before it does any of it.
type plan struct {
	// dirs are the source's directories, parents first.
	dirs []*pair
	// steps are the source's other entries, a directory's together.
	steps []step
	// obstacles are files where a directory belongs, and empty directories where a file does.
	obstacles []step
	// doomed is what Delete removes.
	doomed []step
	// respelled are entries of a case-blind destination whose name changes only in spelling.
	respelled []step
	// littered are the destination's directories that hold temporary files.
	littered []*pair
}

// pair is one directory as both sides have it. from or to is nil where it is absent.
type pair struct {
	parent   *pair
	depth    int
	src, dst localfs.Place
	from, to *node
	// rename, if set, is the new name of the one file in a copy.
	rename string
	// linkInWay, if set, removes the symlink that is where a copy's root belongs.
	linkInWay *step
	// borrowed directories only hold a copy's files, and keep their own metadata.
	borrowed bool
	// touched says that the plan changes the directory's entries.
	touched bool
	// unlocked says that it was read-only, and has been made writable for now.
	unlocked bool
	failed   atomic.Bool
}

func (p *pair) child(name string, from, to *node) *pair {
	return &pair{parent: p, depth: p.depth + 1, src: p.src.Join(name), dst: p.dst.Join(name), from: from, to: to}
}

// action is what a step will do.
type action uint8

const (
	compare  action = iota // not yet known
	follow                 // whatever its hard link's leader needs
	keep                   // nothing
	retime                 // set the mtime
	adjust                 // set mode, owner or xattrs
	transfer               // write the entry
	remove
	done // written ahead of its turn, and reported
	failed
)

// step is one entry of a directory. from or to is nil where it is absent.
type step struct {
	dir      *pair
	from, to *node
	// reuse is where the destination may find the content, or nil.
	reuse  *reuse
	sent   int64
	action action
	// late steps wait for the deletion of the directory that has their name.
	late bool
	// proved says that the content was read and found equal, in a way that may be cached.
	proved bool
}

// subject is the entry that the step is about.
func (s *step) subject() *node {
	if s.action == remove || s.from == nil {
		return s.to
	}
	return s.from
}

// name is the entry's name at the destination.
func (s *step) name() string {
	if s.dir.rename != "" {
		return s.dir.rename
	}
	return s.subject().name
}

// size is the length of the content that a transfer would send.
func (s *step) size() int64 {
	if s.from == nil || !s.from.info.Mode.IsRegular() || s.from.object != nil && s.from.object.IsSymlink() {
		return 0
	}
	if s.from.object != nil {
		return s.from.object.Size
	}
	return s.from.info.Size
}

// pick returns the steps that want accepts.
func pick(steps []step, want func(*step) bool) (picked []*step) {
	for i := range steps {
		if want(&steps[i]) {
			picked = append(picked, &steps[i])
		}
	}
	return picked
}

func every(*step) bool { return true }

func isFile(s *step) bool { return s.subject().dir == nil }

// byDepth groups items by the depth that of gives, shallowest first.
func byDepth[T any](items []T, of func(T) int) (levels [][]T) {
	for _, item := range items {
		depth := of(item)
		for len(levels) <= depth {
			levels = append(levels, nil)
		}
		levels[depth] = append(levels[depth], item)
	}
	return levels
}
