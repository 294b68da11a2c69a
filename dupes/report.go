package dupes

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/treehaul/treehaul/internal/digest"
)

// finding is a group before its paths are spelled out, which takes far more memory.
type finding struct {
	reclaimable, size int64
	// first is its member that the listing has first, or the directory of that file.
	first *folder
	name  string
	index int // in the matches, if name is empty, and otherwise in the twins
}

func (s *search) report(matches [][]*folder, sums digests) (result Result) {
	matches = slices.DeleteFunc(matches, func(dirs []*folder) bool { return !s.shows(dirs[0].size) })
	findings := s.appendFolders(make([]finding, 0, len(matches)+len(s.twins)), matches)
	findings, result.ReclaimableBytes = s.appendFiles(findings)
	slices.SortFunc(findings, func(a, b finding) int {
		if order := cmp.Or(cmp.Compare(b.reclaimable, a.reclaimable), cmp.Compare(b.size, a.size)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.first.number, b.first.number), strings.Compare(a.name, b.name))
	})
	emit := s.opts.OnGroup
	if emit == nil {
		result.Groups = make([]Group, 0, len(findings))
		emit = func(g Group) { result.Groups = append(result.Groups, g) }
	}
	s.stopMeter()
	taken := make(ids, len(findings))
	for _, f := range findings {
		var g Group
		if f.name == "" {
			g = folderGroup(matches[f.index], sums)
		} else {
			g = fileGroup(s.twins[f.index], sums)
		}
		g.Size, g.ReclaimableBytes, g.ID = f.size, f.reclaimable, taken.next(f.size, g.Members[0].Path)
		emit(g)
	}
	return result
}

func (s *search) appendFolders(findings []finding, matches [][]*folder) []finding {
	for _, dirs := range matches {
		for _, dir := range dirs {
			dir.matched = true
		}
	}
	for i, dir := range s.folders {
		dir.number, dir.covered = i, dir.matched || dir.parent != nil && dir.parent.covered
	}
	if len(matches) > 0 {
		s.addUpFolders()
	}
	var parents []*folder
	for i, dirs := range matches {
		parents = parents[:0]
		found, cheapest := finding{size: dirs[0].size, first: dirs[0], index: i}, dirs[0].space
		for _, dir := range dirs {
			parents, cheapest = append(parents, dir.parent), min(cheapest, dir.space)
			if found.reclaimable += dir.space; dir.number < found.first.number {
				found.first = dir
			}
		}
		if found.reclaimable -= cheapest; !followsFromParents(parents) {
			findings = append(findings, found)
		}
	}
	return findings
}

func (s *search) appendFiles(findings []finding) (_ []finding, reclaimable int64) {
	var parents []*folder
	for i, twins := range s.twins {
		size := twins[0].size
		if !s.shows(size) {
			// They still count where they are part of directories that are shown.
			reclaimable += s.reclaimable(slices.DeleteFunc(slices.Clone(twins), func(f *file) bool { return !f.dir.covered }))
			continue
		}
		parents = parents[:0]
		found := finding{s.reclaimable(twins), size, twins[0].dir, twins[0].name, i}
		for _, f := range twins {
			for name := range f.names() {
				parents = append(parents, name.dir)
				if name.dir.number < found.first.number || name.dir == found.first && name.name < found.name {
					found.first, found.name = name.dir, name.name
				}
			}
		}
		// Empty files have no part in their parents' match.
		if reclaimable += found.reclaimable; size == 0 || !followsFromParents(parents) {
			findings = append(findings, found)
		}
	}
	return findings, reclaimable
}

func folderGroup(dirs []*folder, sums digests) Group {
	members, namesDiffer := make([]ranked, len(dirs)), false
	for i, dir := range dirs {
		members[i] = ranked{dir.rank, Member{Path: dir.path(), Uncounted: dir.uncounted}}
		namesDiffer = namesDiffer || dir.naming != dirs[0].naming
	}
	return Group{IsDir: true, NamesDiffer: namesDiffer, Digest: sums.text(dirs[0].class), Members: inOrder(members)}
}

func fileGroup(twins []*file, sums digests) Group {
	members := make([]ranked, len(twins))
	var names []named
	for i, f := range twins {
		names = f.sortedNames(names)
		members[i] = ranked{names[0].dir.rank, Member{Path: names[0].path}}
		for _, link := range names[1:] {
			members[i].Links = append(members[i].Links, link.path)
		}
	}
	return Group{Digest: sums.text(twins[0].class), Members: inOrder(members)}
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

// ids are those that groups have been given.
type ids map[uint32]bool

// next uses no digest of the content, since comparing bytes makes none.
func (taken ids) next(size int64, firstPath string) string {
	const bits = 7 * 4
	sum := digest.Of(append(binary.AppendVarint(nil, size), firstPath...))
	id := binary.BigEndian.Uint32(sum[:]) >> (32 - bits)
	for taken[id] {
		id = (id + 1) % (1 << bits)
	}
	taken[id] = true
	return fmt.Sprintf("%07x", id)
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
