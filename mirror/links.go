package mirror

import (
	"context"
	"errors"
	"sync"

	"github.com/treehaul/treehaul/internal/digest"
	"github.com/treehaul/treehaul/internal/localfs"
)

// linkGroup is the names of one source file. The leader is copied, the rest linked to it.
type linkGroup struct {
	leader  *step
	members []*step

	mu   sync.Mutex
	copy localfs.Info // the leader's copy as this run last saw it
}

// groupLinks finds the source's hard links, and parts those in the destination
// that the source does not have.
func groupLinks(steps []step) (groups []*linkGroup) {
	byID := map[localfs.ID]*linkGroup{}
	for _, s := range pick(steps, func(s *step) bool { return s.from.info.Nlink > 1 }) {
		g := byID[s.from.info.ID()]
		if g == nil {
			g = &linkGroup{leader: s}
			byID[s.from.info.ID()], groups = g, append(groups, g)
		}
		// A name that the destination already has may save the copy.
		if g.leader.to == nil && (s.to != nil || g.leader.late) {
			g.leader = s
		}
		g.members = append(g.members, s)
	}
	for _, g := range groups {
		shared := &reuse{links: g}
		for _, s := range g.members {
			if s.reuse = shared; s != g.leader {
				s.action = follow
			}
		}
	}
	claimed := map[localfs.ID]bool{}
	for _, s := range pick(steps, func(s *step) bool { return s.action == compare && s.to.info.Nlink > 1 }) {
		if claimed[s.to.info.ID()] {
			s.action = transfer
		}
		claimed[s.to.info.ID()] = true
	}
	return groups
}

// settleLinks gives the followers their actions, once the leaders have theirs.
func settleLinks(steps []step, groups []*linkGroup) {
	for _, s := range pick(steps, func(s *step) bool { return (s.action == adjust || s.action == retime) && s.to.info.Nlink > 1 }) {
		// A change in place would show under names that are not this file's,
		// such as an older snapshot's.
		if int(s.to.info.Nlink) > s.namesOfCopy() {
			s.action = transfer
		}
	}
	for _, g := range groups {
		stays := g.leader.action == keep || g.leader.action == retime || g.leader.action == adjust
		if stays {
			g.copy = *g.leader.to.info
		}
		for _, s := range g.members {
			switch {
			case s == g.leader:
			case stays && s.to != nil && s.to.info.ID() == g.copy.ID():
				s.action = keep
			default:
				s.action = transfer
			}
		}
	}
}

// namesOfCopy counts the names of the source file under which the destination has s.to.
func (s *step) namesOfCopy() (n int) {
	if s.reuse == nil {
		return 1
	}
	for _, member := range s.reuse.links.members {
		if member.to != nil && member.to.info.ID() == s.to.info.ID() {
			n++
		}
	}
	return n
}

// link makes s another name of its leader's copy or, failing that, a copy of its own.
func (l *localRoute) link(ctx context.Context, w *worker, s *step) error {
	g := s.reuse.links
	dst, err := w.dst.At(s.dir.dst)
	if err != nil {
		return atTarget(err)
	}
	if g.leader.action != failed && !g.leader.dir.failed.Load() {
		if err := l.linkTo(ctx, w, dst, g, s); !errors.Is(err, errNoLink) {
			return err
		}
	}
	return l.writeOne(ctx, w, s)
}

var errNoLink = errors.New("cannot link")

func (l *localRoute) linkTo(ctx context.Context, w *worker, dst *localfs.Dir, g *linkGroup, s *step) error {
	home, err := w.src.At(g.leader.dir.dst)
	if err != nil {
		return errNoLink
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	before, _ := home.Stat(g.leader.name())
	err = l.put(ctx, dst, s, func(temp string) error {
		if dst.Link(home, g.leader.name(), temp) != nil {
			return errNoLink // another file system, or too many links
		}
		return nil
	})
	if err != nil {
		return err
	}
	l.meter.AddBytes(s.size())
	// Linking moved the copy's ctime, so the cached fact must move too.
	if after, err := dst.Stat(s.name()); err == nil && g.leader.proved && before.Unchanged(&g.copy) && l.cache.Wrote(&after, dst.Volume()) {
		g.copy = after
		l.cache.Add(copyKey(g.leader.from.info, &after), digest.Sum{})
	}
	return nil
}
