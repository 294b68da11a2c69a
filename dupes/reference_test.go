package dupes_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// randomTree makes files that are often equal or one byte apart, at sizes round
// each limit of the sieve, and directories that are often copies of each other.
func randomTree(t *testing.T, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	sizes := []int{0, 1, 2, 100, 4096, 4097, 32 << 10, 32<<10 + 1, 128 << 10, 128<<10 + 1, 700 << 10}
	root := testkit.TempDir(t)
	var files []string
	var fill func(dir string, shape *rand.Rand, depth int)
	fill = func(dir string, shape *rand.Rand, depth int) {
		testkit.Must(t, os.Mkdir(dir, 0o755))
		for i := range shape.IntN(5) {
			path := filepath.Join(dir, fmt.Sprint("n", i, "-", random.IntN(8)/7))
			if depth < 3 && shape.IntN(3) == 0 {
				fill(path, rand.New(rand.NewPCG(seed, shape.Uint64N(4))), depth+1)
				continue
			}
			data := trees.Bytes(0, sizes[shape.IntN(len(sizes))])
			for n := shape.IntN(3); n > 0 && len(data) > 0; n-- {
				data[(len(data)-1)*shape.IntN(7)/6] ^= byte(1 + shape.IntN(2))
			}
			testkit.Must(t, os.WriteFile(path, data, []os.FileMode{0o644, 0o644, 0o600}[random.IntN(3)]))
			files = append(files, path)
		}
		switch extra := filepath.Join(dir, "extra"); random.IntN(14) {
		case 0:
			testkit.Must(t, os.Symlink("n0-0", extra))
		case 1:
			testkit.Must(t, os.WriteFile(filepath.Join(dir, ".DS_Store"), []byte("view"), 0o644))
		case 2:
			if len(files) > 0 {
				testkit.Must(t, os.Link(files[random.IntN(len(files))], extra))
			}
		}
	}
	for i := range 14 {
		fill(filepath.Join(root, fmt.Sprint("top", i)), rand.New(rand.NewPCG(seed, random.Uint64N(12))), 1)
	}
	return root
}

// reference hashes everything, and applies the rules as they are written.
type reference struct {
	identity    map[string]string // by path; a directory's ends in a slash
	size        map[string]int64  // by identity
	paths       map[string][]string
	inodes      map[string][]os.FileInfo
	least, most int64
}

func newReference(t *testing.T, root string, least, most int64) *reference {
	r := &reference{map[string]string{}, map[string]int64{}, map[string][]string{}, map[string][]os.FileInfo{}, least, most}
	r.addDir(t, root)
	return r
}

func (r *reference) add(path, identity string, size int64) string {
	r.identity[path], r.size[identity], r.paths[identity] = identity, size, append(r.paths[identity], path)
	return identity
}

func (r *reference) addDir(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	testkit.Must(t, err)
	var parts []string
	var size int64
	for _, entry := range entries {
		path, identity := filepath.Join(dir, entry.Name()), ""
		if entry.IsDir() {
			identity = r.addDir(t, path)
		} else if entry.Type().IsRegular() && entry.Name() != ".DS_Store" {
			identity = r.addFile(t, path)
		}
		if identity != "" {
			parts, size = append(parts, identity), size+r.size[identity]
		}
	}
	if len(parts) == 0 {
		return ""
	}
	slices.Sort(parts)
	return r.add(dir+"/", "("+strings.Join(parts, " ")+")", size)
}

func (r *reference) addFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	if len(data) == 0 {
		return ""
	}
	info, err := os.Stat(path)
	testkit.Must(t, err)
	identity := fmt.Sprintf("%x", sha256.Sum256(data))
	if !slices.ContainsFunc(r.inodes[identity], func(known os.FileInfo) bool { return os.SameFile(known, info) }) {
		r.inodes[identity] = append(r.inodes[identity], info)
	}
	return r.add(path, identity, int64(len(data)))
}

func (r *reference) isGroup(identity string) bool {
	size, copies := r.size[identity], len(r.inodes[identity])
	if strings.HasPrefix(identity, "(") {
		copies = len(r.paths[identity])
	}
	return copies > 1 && size >= r.least && (r.most == 0 || size <= r.most)
}

// groups returns each group as its sorted paths on one line.
func (r *reference) groups(filesOnly bool) (groups []string) {
	for identity, paths := range r.paths {
		if !r.isGroup(identity) || filesOnly && strings.HasPrefix(identity, "(") {
			continue
		}
		var parents []string
		for _, path := range paths {
			parents = append(parents, filepath.Dir(strings.TrimSuffix(path, "/"))+"/")
		}
		slices.Sort(parents)
		above := r.identity[parents[0]]
		if filesOnly || !r.isGroup(above) || !slices.Equal(parents, slices.Sorted(slices.Values(r.paths[above]))) {
			groups = append(groups, strings.Join(slices.Sorted(slices.Values(paths)), " "))
		}
	}
	slices.Sort(groups)
	return groups
}

func (r *reference) reclaimable() (bytes int64) {
	for identity, inodes := range r.inodes {
		bytes += r.size[identity] * int64(len(inodes)-1)
	}
	return bytes
}
