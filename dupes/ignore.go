package dupes

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/localfs"
)

func isBundle(dirName string) bool {
	switch strings.ToLower(filepath.Ext(dirName)) {
	case ".app", ".pkg", ".framework", ".lproj", ".pbproj", ".xcassets", ".xcodeproj", ".xcworkspace", ".xcdatamodel":
		return true
	}
	return false
}

func ignoredByDefault(name string, isDir bool) bool {
	switch name {
	case ".git", ".idea", ".DS_Store", ".gitignore":
		return true
	}
	return isDir && isBundle(name)
}

// entryID names a directory entry, however its directory is reached.
type entryID struct {
	dir  localfs.ID
	name string
}

// ignores are all the ways in which a search leaves entries out.
type ignores struct {
	filter   *filter.Filter
	defaults bool
	dirs     map[localfs.ID]bool
	entries  map[entryID]bool
}

func (s *search) compileIgnores(paths []string) (*ignores, error) {
	ig := &ignores{defaults: !s.opts.NoDefaultIgnores && !s.covering, dirs: map[localfs.ID]bool{}, entries: map[entryID]bool{}}
	rules := filter.Rules(s.opts.Filter)
	add := func(path string) bool {
		path, _ = s.speller.respell(path) // on an error it is as given
		return ig.add(path)
	}
	for _, path := range s.opts.Ignore {
		found := add(path)
		if filepath.IsLocal(path) {
			for _, root := range paths {
				found = add(localfs.Place{Base: root}.Path(path)) || found
			}
		}
		switch {
		case found:
		case filepath.IsLocal(path):
			s.note(fmt.Sprintf("%s is not in the working directory or at the top of a searched one, so it is ignored at any depth", path))
			rules.Exclude = append(slices.Clip(rules.Exclude), "**"+filter.Literal(filepath.ToSlash(filepath.Clean(path))))
		default:
			s.note(fmt.Sprintf("there is no %s to ignore", path))
		}
	}
	var err error
	ig.filter, err = rules.Compile()
	return ig, err
}

// add reports whether path exists.
func (ig *ignores) add(path string) bool {
	if info, err := localfs.StatBase(path); err == nil && info.Mode.IsDir() && info.Ino != 0 {
		ig.dirs[info.ID()] = true
		return true
	}
	if _, err := localfs.LstatBase(path); err != nil {
		return false
	}
	place, name := localfs.Split(filepath.Clean(path))
	dir, err := localfs.StatBase(place.Base)
	if err == nil {
		ig.entries[entryID{dir.ID(), name}] = true
	}
	return err == nil
}

// skips leaves the patterns to the walker.
func (ig *ignores) skips(dir localfs.ID, e *localfs.Entry) bool {
	isDir := e.Mode.IsDir()
	return ig.defaults && ignoredByDefault(e.Name, isDir) ||
		isDir && ig.dirs[e.ID()] ||
		len(ig.entries) > 0 && ig.entries[entryID{dir, e.Name}]
}
