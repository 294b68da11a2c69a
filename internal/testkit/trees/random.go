package trees

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Random grows and changes the tree below Dir. The same seed and calls give the same tree.
type Random struct {
	Dir       string
	MaxSize   int64 // of a file; sizes are spread evenly over the orders of magnitude
	HardLinks bool

	rng *rand.Rand
}

// NewRandom returns a generator for an existing directory.
func NewRandom(dir string, seed uint64) *Random {
	return &Random{Dir: dir, MaxSize: 256 << 10, rng: rand.New(rand.NewPCG(seed, 0))}
}

// The names are few so that entries of different types come to share them, and
// some sort differently as names than as paths.
var names = []string{"a", "a.b", "a-b", "b", "lib", "data.bin", "with space", "100%+", "ünï", ".hidden", "x", "y", "z0"}

type change struct {
	name  string
	apply func(*Random, *layout) (string, error)
}

var additions = []change{
	{"add file", (*Random).addFile}, {"add file", (*Random).addFile}, {"add file", (*Random).addFile},
	{"add file", (*Random).addFile}, {"add directory", (*Random).addDir}, {"add directory", (*Random).addDir},
	{"add symlink", (*Random).addSymlink}, {"duplicate", (*Random).duplicate},
}

var mutations = []change{
	{"add file", (*Random).addFile}, {"add directory", (*Random).addDir}, {"add symlink", (*Random).addSymlink},
	{"duplicate", (*Random).duplicate}, {"splice", (*Random).splice}, {"flip a byte", (*Random).flip},
	{"chmod", (*Random).chmod}, {"touch", (*Random).touch}, {"remove", (*Random).remove},
	{"rename", (*Random).rename}, {"swap", (*Random).swap}, {"change type", (*Random).retype},
}

// Grow adds n entries: files, directories, symlinks and duplicates.
func (r *Random) Grow(n int) error {
	_, err := r.apply(n, additions)
	return err
}

// Mutate makes n changes of every kind and describes them.
func (r *Random) Mutate(n int) ([]string, error) { return r.apply(n, mutations) }

var errNoSubject = errors.New("nothing to apply the change to")

func (r *Random) apply(n int, changes []change) ([]string, error) {
	var log []string
	for len(log) < n {
		tree, err := r.survey()
		if err != nil {
			return log, err
		}
		c := changes[r.rng.IntN(len(changes))]
		subject, err := c.apply(r, tree)
		if errors.Is(err, errNoSubject) {
			continue
		} else if err != nil {
			return log, fmt.Errorf("%s: %w", c.name, err)
		}
		log = append(log, c.name+" "+strings.ReplaceAll(subject, r.Dir+string(filepath.Separator), ""))
	}
	return log, nil
}

// layout lists a tree's paths; dirs includes the root, all does not.
type layout struct{ all, dirs, files []string }

func (r *Random) survey() (*layout, error) {
	tree := new(layout)
	return tree, filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path != r.Dir {
			tree.all = append(tree.all, path)
		}
		if entry.IsDir() {
			tree.dirs = append(tree.dirs, path)
		} else if entry.Type().IsRegular() {
			tree.files = append(tree.files, path)
		}
		return nil
	})
}

func (r *Random) pick(from []string) string { return from[r.rng.IntN(len(from))] }

// on applies fn to a random one of paths.
func (r *Random) on(paths []string, fn func(path string) error) (string, error) {
	if len(paths) == 0 {
		return "", errNoSubject
	}
	path := r.pick(paths)
	return path, fn(path)
}

func (r *Random) freePath(tree *layout) string {
	path := filepath.Join(r.pick(tree.dirs), r.pick(names))
	for {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path += "1"
	}
}

func (r *Random) size() int64 { return int64(math.Pow(float64(r.MaxSize), r.rng.Float64())) - 1 }

func (r *Random) time() time.Time { return time.Unix(1e9+r.rng.Int64N(5e8), r.rng.Int64N(1e9)) }

func (r *Random) writeFile(path string) error {
	return errors.Join(WriteFile(path, r.rng.Uint64(), r.size()), os.Chtimes(path, time.Time{}, r.time()))
}

func (r *Random) addFile(tree *layout) (string, error) {
	path := r.freePath(tree)
	return path, r.writeFile(path)
}

func (r *Random) addDir(tree *layout) (string, error) {
	path := r.freePath(tree)
	return path, os.Mkdir(path, 0o755)
}

func (r *Random) addSymlink(tree *layout) (string, error) {
	path := r.freePath(tree)
	return path, os.Symlink(r.pick(names), path)
}

func (r *Random) duplicate(tree *layout) (string, error) {
	return r.on(tree.files, func(path string) error {
		if r.HardLinks && r.rng.IntN(2) == 0 {
			return os.Link(path, r.freePath(tree))
		}
		data, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(r.freePath(tree), data, 0o644))
	})
}

func (r *Random) splice(tree *layout) (string, error) {
	return r.on(tree.files, func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		offset := r.rng.Int64N(info.Size() + 1)
		return Splice(path, offset, r.rng.Int64N(info.Size()-offset+1), Bytes(r.rng.Uint64(), r.rng.IntN(2000)))
	})
}

func (r *Random) flip(tree *layout) (string, error) {
	return r.on(tree.files, func(path string) error {
		info, err := os.Stat(path)
		if err != nil || info.Size() == 0 {
			return errors.Join(err, errNoSubject)
		}
		return FlipByte(path, r.rng.Int64N(info.Size()))
	})
}

func (r *Random) chmod(tree *layout) (string, error) {
	paths, modes := tree.files, []fs.FileMode{0o600, 0o640, 0o644, 0o755}
	if r.rng.IntN(3) == 0 {
		paths, modes = tree.dirs[1:], []fs.FileMode{0o700, 0o750, 0o755}
	}
	return r.on(paths, func(path string) error { return os.Chmod(path, modes[r.rng.IntN(len(modes))]) })
}

func (r *Random) touch(tree *layout) (string, error) {
	return r.on(tree.files, func(path string) error { return os.Chtimes(path, time.Time{}, r.time()) })
}

func (r *Random) remove(tree *layout) (string, error) { return r.on(tree.all, os.RemoveAll) }

func within(path, dir string) bool {
	return strings.HasPrefix(path+string(filepath.Separator), dir+string(filepath.Separator))
}

func (r *Random) rename(tree *layout) (string, error) {
	to := r.freePath(tree)
	from, err := r.on(tree.all, func(from string) error {
		if within(to, from) {
			return errNoSubject
		}
		return os.Rename(from, to)
	})
	return from + " to " + to, err
}

func (r *Random) swap(tree *layout) (string, error) {
	var b string
	a, err := r.on(tree.all, func(a string) error {
		if b = r.pick(tree.all); within(a, b) || within(b, a) {
			return errNoSubject
		}
		aside := filepath.Join(r.Dir, "swapping")
		return errors.Join(os.Rename(a, aside), os.Rename(b, a), os.Rename(aside, b))
	})
	return a + " with " + b, err
}

func (r *Random) retype(tree *layout) (string, error) {
	return r.on(tree.all, func(path string) error {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		switch r.rng.IntN(3) {
		case 0:
			return r.writeFile(path)
		case 1:
			return r.writeFile(filepath.Join(path, r.pick(names)))
		default:
			return os.Symlink(r.pick(names), path)
		}
	})
}
