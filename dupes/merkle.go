package dupes

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
)

// identity sums up all that is below a directory.
type identity struct {
	class     class
	matched   bool // it is in a group of a size that is shown
	covered   bool // it, or a directory above it, is matched
	size      int64
	uncounted int
	naming    uint64 // differs, for one class, where names do
	space     int64  // the bytes of content that would go with it
}

// matchFolders gives directories their identities, from the leaves up, and
// returns the sets of equal ones. content stands for a file's bytes, and is
// zero if no other file has them.
func (s *search) matchFolders(content func(*file) int64) [][]*folder {
	classes, members := map[string]class{}, map[class][]*folder{}
	seed := maphash.MakeSeed()
	var parts []int64
	var key []byte
	for _, dir := range slices.Backward(s.folders) {
		id, alone := identity{uncounted: dir.skipped}, dir.partial
		parts = parts[:0]
		add := func(part int64, name string, below uint64) {
			if alone = alone || part == 0; !alone {
				parts = append(parts, part)
				id.naming += maphash.Comparable(seed, [3]uint64{uint64(part), maphash.String(seed, name), below})
			}
		}
		for f := range dir.eachFile() {
			switch {
			case f.class == absent:
			case f.class == unreadable:
				alone = true
			case f.size == 0:
				id.uncounted++
			default:
				id.size += f.size
				add(content(f), f.name, 0)
			}
		}
		for _, child := range dir.children {
			id.size, id.uncounted = id.size+child.size, id.uncounted+child.uncounted
			if child.class == absent {
				id.uncounted++
			} else {
				add(-int64(child.class), child.name(), child.naming)
			}
		}
		switch {
		case alone:
		case len(parts) == 0:
			id.class = absent
		default:
			slices.Sort(parts)
			key = key[:0]
			for _, part := range parts {
				key = binary.AppendVarint(key, part)
			}
			if id.class = classes[string(key)]; id.class == unique {
				id.class = s.newClass()
				classes[string(key)] = id.class
			}
			members[id.class] = append(members[id.class], dir)
		}
		dir.identity = id
	}
	var matches [][]*folder
	for _, dirs := range members {
		if len(dirs) > 1 {
			matches = append(matches, dirs)
		}
	}
	return matches
}

// followsFromParents reports whether a group says nothing new: its members'
// parents are all in one match, and each holds just one of them.
func followsFromParents(parents []*folder) bool {
	for _, parent := range parents {
		if parent == nil || !parent.matched || parent.class != parents[0].class {
			return false
		}
	}
	if len(parents) == 2 {
		return parents[0] != parents[1]
	}
	seen := make(map[*folder]bool, len(parents))
	for _, parent := range parents {
		seen[parent] = true
	}
	return len(seen) == len(parents)
}
