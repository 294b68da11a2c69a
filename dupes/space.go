package dupes

import (
	"context"
	"slices"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/localfs"
)

// measureSharing corrects the space of twins, for blocks that they share
// already and for volumes that do not count blocks.
func (s *search) measureSharing(ctx context.Context) error {
	var files []*file
	for i, twins := range s.twins {
		s.twins[i] = slices.DeleteFunc(twins, func(f *file) bool { return f.class <= unique })
		for _, f := range s.twins[i] {
			if volume := s.devices[f.id.Dev]; volume.shares {
				files = append(files, f)
			} else if !volume.Holes && f.space == 0 {
				f.space = f.size
			}
		}
	}
	s.twins = slices.DeleteFunc(s.twins, func(twins []*file) bool { return len(twins) < 2 })
	s.layouts = make(map[*file]localfs.Layout, len(files))
	s.meter.Begin("measuring", int64(len(files)), 0)
	return budget.Each(ctx, s.workers, len(files), func(_ context.Context, _, i int) error {
		defer s.meter.Files.Add(1)
		if layout, err := files[i].layout(); err == nil { // otherwise the block count stands
			s.mu.Lock()
			defer s.mu.Unlock()
			s.layouts[files[i]] = layout
		}
		return nil
	})
}

func (f *file) layout() (localfs.Layout, error) {
	opened, err := f.open()
	if err != nil {
		return localfs.Layout{}, err
	}
	defer opened.Discard()
	return opened.Layout()
}

// blocks names the storage that reflinked files share. It is zero if unknown.
type blocks struct{ dev, place uint64 }

func (s *search) blocksOf(f *file) blocks {
	if place := s.layouts[f].Place; place != 0 {
		return blocks{f.id.Dev, place}
	}
	return blocks{}
}

// ownSpace is the content that no other file or snapshot shares with the inode.
func (s *search) ownSpace(f *file) int64 {
	if layout, ok := s.layouts[f]; ok {
		return min(f.space, layout.Own)
	}
	return f.space
}

// spaces returns, for each of files, what is freed by letting it go after those
// before it. Clones among them hold their blocks until the last one goes.
func (s *search) spaces(files []*file, pinned func(*file) bool) []int64 {
	type clones struct {
		count, last int
		pinned      bool
	}
	freed, shared := make([]int64, len(files)), map[blocks]clones{}
	for i, f := range files {
		if !pinned(f) {
			freed[i] = s.ownSpace(f)
		}
		if b := s.blocksOf(f); b != (blocks{}) {
			shared[b] = clones{shared[b].count + 1, i, shared[b].pinned || pinned(f)}
		}
	}
	for _, c := range shared {
		if c.count > 1 && !c.pinned {
			freed[c.last] = files[c.last].space
		}
	}
	return freed
}

// reclaimable is what is freed by keeping the cheapest of twins.
func (s *search) reclaimable(twins []*file) int64 {
	if len(twins) < 2 {
		return 0
	}
	freed := s.spaces(twins, (*file).linkedElsewhere)
	// Keeping one clone keeps the blocks of them all.
	costs := map[blocks]int64{}
	for i, f := range twins {
		if b := s.blocksOf(f); b != (blocks{}) {
			costs[b] += freed[i]
		}
	}
	total, cheapest := int64(0), twins[0].size
	for i, f := range twins {
		total, cheapest = total+freed[i], min(cheapest, max(freed[i], costs[s.blocksOf(f)]))
	}
	return total - cheapest
}

// addUpFolders gives each directory the space of the twins that have all their names in it.
func (s *search) addUpFolders() {
	for _, twins := range s.twins {
		for _, f := range twins {
			holder := f.dir
			for name := range f.names() {
				holder = commonParent(holder, name.dir)
			}
			if holder != nil && !f.linkedElsewhere() {
				holder.space += s.ownSpace(f)
			}
		}
	}
	for _, dir := range slices.Backward(s.folders) {
		if dir.parent != nil {
			dir.parent.space += dir.space
		}
	}
}

func commonParent(a, b *folder) *folder {
	for a != b && a != nil && b != nil {
		if a.depth > b.depth {
			a = a.parent
		} else {
			b = b.parent
		}
	}
	if a != b {
		return nil
	}
	return a
}
