package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func dupesSuite() []benchCase {
	return []benchCase{
		{
			name: "dupes-mixed", title: "duplicate files among mixed sizes and near-duplicates", data: []dataset{mixedCopies},
			setup: func(e *env) ([]contender, error) { return findingFiles(e, mixedCopies, 3) },
		},
		{
			name: "dupes-system", title: "duplicate files in /usr", data: []dataset{systemTree},
			setup: func(e *env) ([]contender, error) { return findingFiles(e, systemTree, 1.8) },
		},
		{
			name: "dupes-dirs", title: "duplicate files and directories", data: []dataset{mixedCopies}, maxRounds: 3,
			setup: func(e *env) ([]contender, error) { return findingDirs(e, mixedCopies, 10) },
		},
		{name: "dupes-md5", title: "duplicate files, beside the MD5 of everything", data: []dataset{mixedCopies}, maxRounds: 3, setup: againstMD5},
		{
			name: "dupes-mixed-cold", title: "duplicate files among mixed sizes, cold", data: []dataset{mixedCopies}, cold: true, maxRounds: 3,
			setup: func(e *env) ([]contender, error) { return findingFiles(e, mixedCopies, 0) },
		},
		{
			name: "dupes-system-cold", title: "duplicate files in /usr, cold", data: []dataset{systemTree}, cold: true, maxRounds: 3, long: true,
			setup: func(e *env) ([]contender, error) { return findingFiles(e, systemTree, 0) },
		},
		{
			name: "dupes-dirs-cold", title: "duplicate files and directories, cold", data: []dataset{mixedCopies}, cold: true, maxRounds: 3,
			setup: func(e *env) ([]contender, error) { return findingDirs(e, mixedCopies, 0) },
		},
		{
			name: "dupes-equal-dirs", title: "10,000 equal directories", data: []dataset{equalDirs}, maxRounds: 3,
			setup: func(e *env) ([]contender, error) {
				all, err := findingDirs(e, equalDirs, 0)
				return all[:1], err
			},
		},
		{
			name: "dupes-million", title: "a million files, each with a copy", data: []dataset{millionTwins}, maxRounds: 1, long: true,
			setup: func(e *env) ([]contender, error) {
				root := e.path(millionTwins)
				want, err := readContents(e, root)
				c := e.treehaul("dupes", "--format", "fdupes", root)
				return []contender{{name: "treehaul dupes", limits: []limit{{peakMemory, 300 * mB}}, run: want.listedBy(c)}}, err
			},
		},
	}
}

// dupesOfFiles does the job that the peers do: every file, and no directories.
func (e *env) dupesOfFiles(root string) command {
	return e.treehaul("dupes", "--files-only", "--no-default-ignores", "--format", "fdupes", root)
}

func findingFiles(e *env, d dataset, speedup float64) ([]contender, error) {
	root := e.path(d)
	want, err := readContents(e, root)
	fclones := program("fclones", "group", "--hidden", "--no-ignore", "--format", "fdupes", root)
	return []contender{
		{name: "treehaul dupes --files-only", run: want.listedBy(e.dupesOfFiles(root))},
		{name: "jdupes", needs: "jdupes", speedup: speedup, run: want.listedBy(program("jdupes", "-r", "-q", root))},
		{name: "fclones", needs: "fclones", speedup: speedup, run: want.listedBy(fclones)},
	}, err
}

func againstMD5(e *env) ([]contender, error) {
	root := e.path(mixedCopies)
	want, err := readContents(e, root)
	return []contender{
		{name: "treehaul dupes --files-only", run: want.listedBy(e.dupesOfFiles(root))},
		{name: "MD5, sequential", speedup: 10, run: want.listedBy(baseline("md5-sequential", root))},
		{name: "MD5, a pool behind one walker", run: want.listedBy(baseline("md5-pool-one-walker", root))},
		{name: "MD5, a pool behind a parallel walk", run: want.listedBy(baseline("md5-pool-parallel-walk", root))},
		{name: "MD5, a goroutine for each file", run: want.listedBy(baseline("md5-goroutine-per-file", root))},
	}, err
}

func findingDirs(e *env, d dataset, speedup float64) ([]contender, error) {
	root := e.path(d)
	// Both data sets name the directories that they copy.
	pattern := root + "/backup/*"
	if d.name == equalDirs.name {
		pattern = root + "/*"
	}
	copied, err := filepath.Glob(pattern)
	naming := func(c command) func(*trial) error {
		return func(t *trial) error {
			if err := t.measure(c); err != nil {
				return err
			}
			out, err := t.output()
			listed := map[string]bool{}
			for line := range strings.Lines(string(out)) {
				listed[strings.TrimRight(line, "/\n")] = true
			}
			for _, dir := range copied {
				if !listed[dir] && !listed[filepath.Dir(dir)] {
					return fmt.Errorf("the copied directory %s is not listed", dir)
				}
			}
			return err
		}
	}
	return []contender{
		{name: "treehaul dupes", run: naming(e.treehaul("dupes", "--format", "fdupes", root))},
		{name: "rmlint -D", needs: "rmlint", speedup: speedup, run: naming(program("rmlint", "-T", "df", "-D", "--no-with-color", "-o", "fdupes:stdout", root))},
	}, err
}

// contents is the right answer: the SHA-256 of every file that is not empty.
type contents struct {
	files  map[string]*content
	groups int
}

type content struct{ inodes []os.FileInfo }

func (c *content) add(info os.FileInfo) (isNew bool) {
	isNew = !slices.ContainsFunc(c.inodes, func(known os.FileInfo) bool { return os.SameFile(known, info) })
	if isNew {
		c.inodes = append(c.inodes, info)
	}
	return isNew
}

func readContents(e *env, root string) (*contents, error) {
	all, bySum := &contents{files: map[string]*content{}}, map[[sha256.Size]byte]*content{}
	buf := make([]byte, 128<<10)
	return all, eachFile(e.ctx, root, func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		hasher := sha256.New()
		if n, err := io.CopyBuffer(hasher, struct{ io.Reader }{file}, buf); err != nil || n == 0 {
			return err
		}
		info, err := file.Stat()
		if err != nil {
			return err
		}
		sum := [sha256.Size]byte(hasher.Sum(nil))
		if bySum[sum] == nil {
			bySum[sum] = &content{}
		}
		c := bySum[sum]
		if all.files[path] = c; c.add(info) && len(c.inodes) == 2 {
			all.groups++
		}
		return nil
	})
}

// listedBy measures c, which prints groups as fdupes does. Tools differ in how
// many names of an inode they print, so inodes are what is counted.
func (want *contents) listedBy(c command) func(*trial) error {
	return func(t *trial) error {
		if err := t.measure(c); err != nil {
			return err
		}
		out, err := t.output()
		if err != nil {
			return err
		}
		found := map[*content]bool{}
		for group := range strings.SplitSeq(strings.TrimSpace(string(out)), "\n\n") {
			paths := strings.Split(group, "\n")
			if len(paths) < 2 {
				continue
			}
			right, got := want.files[paths[0]], content{}
			for _, path := range paths {
				info, err := os.Lstat(path)
				if err != nil || right == nil || want.files[path] != right {
					return fmt.Errorf("%s does not equal %s", path, paths[0])
				}
				got.add(info)
			}
			if len(got.inodes) != len(right.inodes) {
				return fmt.Errorf("the group of %s has %d files, not %d", paths[0], len(got.inodes), len(right.inodes))
			}
			if len(right.inodes) > 1 {
				found[right] = true
			}
		}
		if len(found) != want.groups {
			return fmt.Errorf("%d groups are listed, not %d", len(found), want.groups)
		}
		return nil
	}
}
