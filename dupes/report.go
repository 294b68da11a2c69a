package dupes

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/treehaul/treehaul/internal/digest"
)

func (s *search) report(matches [][]*folder, sums digests) (result Result) {
	matches = slices.DeleteFunc(matches, func(dirs []*folder) bool { return !s.shows(dirs[0].size) })
	for _, dirs := range matches {
		for _, dir := range dirs {
			dir.matched = true
		}
	}
	if len(matches) > 0 {
		for _, dir := range s.folders {
			dir.covered = dir.matched || dir.parent != nil && dir.parent.covered
		}
		s.addUpFolders()
	}
	result.Groups = make([]Group, 0, len(matches)+len(s.twins))
	var parents []*folder
	for _, dirs := range matches {
		parents = parents[:0]
		for _, dir := range dirs {
			parents = append(parents, dir.parent)
		}
		if !followsFromParents(parents) {
			result.Groups = append(result.Groups, folderGroup(dirs, sums))
		}
	}
	for _, twins := range s.twins {
		if !s.shows(twins[0].size) {
			// They still count where they are part of directories that are shown.
			inside := slices.DeleteFunc(slices.Clone(twins), func(f *file) bool { return !f.dir.covered })
			result.ReclaimableBytes += s.reclaimable(inside)
			continue
		}
		reclaimable := s.reclaimable(twins)
		result.ReclaimableBytes += reclaimable
		parents = parents[:0]
		for _, f := range twins {
			for name := range f.names() {
				parents = append(parents, name.dir)
			}
		}
		// Empty files have no part in their parents' match.
		if twins[0].size == 0 || !followsFromParents(parents) {
			result.Groups = append(result.Groups, fileGroup(twins, reclaimable, sums))
		}
	}
	slices.SortFunc(result.Groups, func(a, b Group) int {
		if order := cmp.Or(cmp.Compare(b.ReclaimableBytes, a.ReclaimableBytes), cmp.Compare(b.Size, a.Size)); order != 0 {
			return order
		}
		return strings.Compare(a.Members[0].Path, b.Members[0].Path)
	})
	giveIDs(result.Groups)
	return result
}

func folderGroup(dirs []*folder, sums digests) Group {
	first := dirs[0]
	group := Group{IsDir: true, Size: first.size, Digest: sums.text(first.class)}
	members, cheapest := make([]ranked, len(dirs)), first.space
	for i, dir := range dirs {
		members[i] = ranked{dir.rank, Member{Path: dir.path(), Uncounted: dir.uncounted}}
		group.NamesDiffer = group.NamesDiffer || dir.naming != first.naming
		group.ReclaimableBytes, cheapest = group.ReclaimableBytes+dir.space, min(cheapest, dir.space)
	}
	group.ReclaimableBytes -= cheapest
	group.Members = inOrder(members)
	return group
}

func fileGroup(twins []*file, reclaimable int64, sums digests) Group {
	members := make([]ranked, len(twins))
	var names []named
	for i, f := range twins {
		names = f.sortedNames(names)
		members[i] = ranked{names[0].dir.rank, Member{Path: names[0].path}}
		for _, link := range names[1:] {
			members[i].Links = append(members[i].Links, link.path)
		}
	}
	return Group{Size: twins[0].size, ReclaimableBytes: reclaimable, Digest: sums.text(twins[0].class), Members: inOrder(members)}
}

type ranked struct {
	rank int32
	Member
}

func inOrder(list []ranked) []Member {
	slices.SortFunc(list, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), strings.Compare(a.Path, b.Path)) })
	members := make([]Member, len(list))
	for i := range list {
		members[i] = list[i].Member
	}
	return members
}

// giveIDs does not use content digests, since comparing bytes makes none.
func giveIDs(groups []Group) {
	const idBits = 7 * 4
	taken := make(map[uint32]bool, len(groups))
	var text []byte
	for i := range groups {
		g := &groups[i]
		text = append(append(strconv.AppendInt(text[:0], g.Size, 10), 0), g.Members[0].Path...)
		sum := digest.Of(text)
		id := binary.BigEndian.Uint32(sum[:]) >> (32 - idBits)
		for taken[id] {
			id = (id + 1) % (1 << idBits)
		}
		taken[id], g.ID = true, fmt.Sprintf("%07x", id)
	}
}

// entries lists what has a digest: all but the unreadable files and the directories above them.
func (s *search) entries(sums digests) []Entry {
	var entries []Entry
	add := func(path string, isDir bool, size int64, c class) {
		if size == 0 && s.opts.MinSize <= 1 || s.shows(size) {
			entries = append(entries, Entry{path, isDir, size, sums.text(c)})
		}
	}
	for _, dir := range s.folders {
		if dir.class != unique && !s.opts.FilesOnly {
			add(dir.path(), true, dir.size, dir.class)
		}
		for f := range dir.eachFile() {
			if f.class > unique {
				add(f.path(), false, f.size, f.class)
			}
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries
}
