//go:build unix

package walker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/localfs"
	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

var workerCounts = []int{1, 2, 7, 32}

type none = struct{}

func descendAll(b *Batch[none]) error {
	for i := range b.Entries {
		if b.Entries[i].Mode.IsDir() {
			b.Descend(&b.Entries[i], none{})
		}
	}
	return nil
}

func failOnError(_ *Dir[none], _ string, err error) error { return err }

// listAll returns every entry by its path below base, and checks what every walk promises.
func listAll(t *testing.T, opts Options, base string, roots ...string) map[string]localfs.Info {
	t.Helper()
	var mu sync.Mutex
	found, left := map[string]localfs.Info{}, map[*Dir[none]]bool{}
	busy := make([]atomic.Bool, max(opts.Workers, 1))
	var starts []Root[none]
	for _, root := range roots {
		starts = append(starts, Root[none]{Path: filepath.Join(base, root)})
	}
	testkit.Must(t, Walk(t.Context(), starts, opts, Visitor[none]{
		Batch: func(b *Batch[none]) error {
			if busy[b.Worker].Swap(true) {
				t.Errorf("two goroutines are worker %d", b.Worker)
			}
			defer busy[b.Worker].Store(false)
			mu.Lock()
			defer mu.Unlock()
			if left[b.Dir] {
				t.Errorf("a batch of %v came after Leave", b.Dir.Place)
			}
			for _, e := range b.Entries {
				path := strings.TrimPrefix(b.Dir.Place.Path(e.Name), base+"/")
				if _, again := found[path]; again {
					t.Errorf("%s came twice", path)
				}
				found[path] = e.Info
			}
			return descendAll(b)
		},
		Leave: func(_ int, dir *Dir[none]) error {
			mu.Lock()
			defer mu.Unlock()
			if left[dir] || left[dir.Parent] {
				t.Errorf("%v was left twice, or after its parent", dir.Place)
			}
			left[dir] = true
			return nil
		},
		Error: failOnError,
	}))
	for dir := range left {
		if dir.Parent != nil && !left[dir.Parent] {
			t.Errorf("%v was never left", dir.Parent.Place)
		}
	}
	return found
}

func wantPaths(t *testing.T, found map[string]localfs.Info, want string) {
	t.Helper()
	if got := strings.Join(slices.Sorted(maps.Keys(found)), " "); got != want {
		t.Errorf("found %s\n want %s", got, want)
	}
}

// hugeDir has far more entries than one batch, and every tenth is a directory with a file.
func hugeDir(t *testing.T) (root string, entries int) {
	const n = 5000
	root, tree := t.TempDir(), testkit.Tree{}
	for i := range n {
		name := fmt.Sprintf("entry-with-a-long-name-%d", i)
		if i%10 == 0 {
			name += "/file"
		}
		tree[name] = ""
	}
	testkit.Write(t, root, tree)
	return root, n + n/10
}

func TestAgreesWithSerialWalk(t *testing.T) {
	root := t.TempDir()
	testkit.Must(t, trees.NewRandom(root, 1).Grow(1000))
	want := map[string]fs.FileInfo{}
	testkit.Must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if path != root {
			want[path[len(root)+1:]] = info
		}
		return err
	}))
	for _, workers := range workerCounts {
		for _, opts := range []Options{{}, {TypesOnly: true}, {Once: true, MayHang: true}, {Sorted: true}} {
			opts.Workers = workers
			got := listAll(t, opts, root, ".")
			if len(got) != len(want) {
				t.Errorf("%+v: %d entries, want %d", opts, len(got), len(want))
			}
			for path, info := range want {
				e, ok := got[path]
				if !ok || e.Mode.Type() != info.Mode().Type() ||
					!opts.TypesOnly && (e.Mode != info.Mode() || e.Size != info.Size() || !e.ModTime().Equal(info.ModTime())) {
					t.Fatalf("%+v: %q is %+v, want %v", opts, path, e, fs.FormatFileInfo(info))
				}
			}
		}
	}
}

func TestBeyondPathMax(t *testing.T) {
	const depth = 60
	root, name := t.TempDir(), strings.Repeat("n", 200)
	dir, err := os.OpenRoot(root)
	testkit.Must(t, err)
	defer dir.Close()
	deepest := strings.Repeat(name+"/", depth)
	testkit.Must(t, dir.MkdirAll(deepest, 0o755))
	testkit.Must(t, dir.WriteFile(deepest+"file", []byte("12345"), 0o644))
	for _, workers := range workerCounts {
		if got := listAll(t, Options{Workers: workers}, root, "."); len(got) != depth+1 || got[deepest+"file"].Size != 5 {
			t.Errorf("%d workers found %d entries", workers, len(got))
		}
	}
}

func TestHugeDirectory(t *testing.T) {
	root, entries := hugeDir(t)
	t.Run("is listed whole", func(t *testing.T) {
		for _, workers := range workerCounts {
			if got := listAll(t, Options{Workers: workers, Sorted: workers == 2}, root, "."); len(got) != entries {
				t.Errorf("%d workers found %d entries, want %d", workers, len(got), entries)
			}
		}
	})
	t.Run("does not pile up its subdirectories", func(t *testing.T) {
		waiting, most := 0, 0
		testkit.Must(t, Walk(t.Context(), []Root[none]{{Path: root}}, Options{Workers: 1}, Visitor[none]{
			Batch: func(b *Batch[none]) error {
				err := descendAll(b)
				waiting += len(b.found)
				most = max(most, waiting)
				return err
			},
			Leave: func(int, *Dir[none]) error { waiting--; return nil },
			Error: failOnError,
		}))
		if most > 250 {
			t.Errorf("%d of 500 subdirectories were waiting at once", most)
		}
	})
	t.Run("stops cleanly", func(t *testing.T) {
		for _, workers := range workerCounts {
			for _, how := range []string{"cancel", "batch", "leave"} {
				testStop(t, root, workers, how)
			}
		}
	})
}

func testStop(t *testing.T, root string, workers int, how string) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	reason, descriptors := errors.New("enough"), openDescriptors(t)
	var calls, open atomic.Int32
	open.Store(1)
	stop := func(here bool) error {
		if !here || calls.Add(1) != 20 {
			return nil
		}
		if how == "cancel" {
			cancel(reason)
			return nil
		}
		return reason
	}
	err := Walk(ctx, []Root[none]{{Path: root}}, Options{Workers: workers}, Visitor[none]{
		Batch: func(b *Batch[none]) error {
			_ = descendAll(b)
			open.Add(int32(len(b.found)))
			return stop(how != "leave")
		},
		Leave:  func(int, *Dir[none]) error { open.Add(-1); return stop(how == "leave") },
		Unwind: func(*Dir[none]) { open.Add(-1) },
		Error:  failOnError,
	})
	if leaked := openDescriptors(t) - descriptors; !errors.Is(err, reason) || open.Load() != 0 || leaked > 0 {
		t.Errorf("%s, %d workers: error %v, %d directories neither left nor unwound, %d descriptors leaked", how, workers, err, open.Load(), leaked)
	}
}

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/dev/fd")
	testkit.Must(t, err)
	return len(entries)
}

func TestOnlyRootsMayNotVanish(t *testing.T) {
	root := t.TempDir()
	testkit.Write(t, root, testkit.Tree{"gone/f": "", "file-now/f": "", "link-now/f": "", "stays/f": ""})
	var seen, failed []string
	testkit.Must(t, Walk(t.Context(), []Root[none]{{Path: root}, {Path: root + "/missing"}}, Options{}, Visitor[none]{
		Batch: func(b *Batch[none]) error {
			if b.Dir.Parent != nil {
				seen = append(seen, b.Dir.Place.Rel)
				return nil
			}
			for _, name := range []string{"gone", "file-now", "link-now"} {
				testkit.Must(t, os.RemoveAll(filepath.Join(root, name)))
			}
			testkit.Write(t, root, testkit.Tree{"file-now": "", "link-now": "-> stays"})
			return descendAll(b)
		},
		Error: func(dir *Dir[none], name string, _ error) error {
			failed = append(failed, dir.Place.Path(name))
			return nil
		},
	}))
	if !slices.Equal(seen, []string{"stays"}) || !slices.Equal(failed, []string{root + "/missing"}) {
		t.Errorf("read %q, failed %q", seen, failed)
	}
}

func TestFollow(t *testing.T) {
	base := t.TempDir()
	testkit.Write(t, base, testkit.Tree{
		"root/real/f": "", "root/real/up": "-> ..", "root/alias": "-> real", "root/dangling": "-> nothing", "root/self": "-> self",
		"root/file": "-> ../outside/big", "root/out1": "-> ../outside", "root/out2": "-> ../outside",
		"outside/big": "12345", "outside/skip": "", "outside/back": "-> ../root", "outside/on": "-> ../further", "further/g": "",
	})
	for _, workers := range workerCounts {
		got := listAll(t, Options{Workers: workers, Follow: true, Filter: exclude(t, "/out1/skip"), TypesOnly: workers == 2}, base+"/root", ".")
		wantPaths(t, got, "alias dangling file out1 out1/back out1/big out1/on out1/on/g out2 real real/f real/up self")
		maps.DeleteFunc(got, func(_ string, info localfs.Info) bool { return info.Mode&fs.ModeSymlink == 0 })
		wantPaths(t, got, "alias dangling out1/back out2 real/up self")
	}
}

func TestOnceAndOneFileSystem(t *testing.T) {
	base := testkit.TempDir(t)
	testkit.Write(t, base, testkit.Tree{"a/inner/f": "", "a/g": ""})
	wantPaths(t, listAll(t, Options{Once: true}, base, "a", "a/inner", "a"), "a/g a/inner/f")

	testkit.MountBind(t, base+"/b c", base+"/a/inner")
	testkit.MountBind(t, base+"/a/loop", base)
	testkit.MountTmpfs(t, base+"/other", 1<<20)
	testkit.Write(t, base, testkit.Tree{"other/h": ""})
	for _, workers := range workerCounts {
		got := listAll(t, Options{Workers: workers, Once: true}, base, ".")
		if _, ok := got["b c"]; ok { // without a mount table, the first path found is kept
			wantPaths(t, got, "a a/g b c b c/f other other/h")
		} else {
			wantPaths(t, got, "a a/g a/inner a/inner/f other other/h")
		}
	}
	wantPaths(t, listAll(t, Options{OneFileSystem: true, TypesOnly: true, Filter: exclude(t, "/a", "/b c")}, base, "."), "other")
}

func exclude(t *testing.T, patterns ...string) *filter.Filter {
	rules, err := filter.Rules{Exclude: patterns}.Compile()
	testkit.Must(t, err)
	return rules
}

func TestShareAndPace(t *testing.T) {
	root, tree := t.TempDir(), testkit.Tree{}
	for i := range 40 {
		tree[fmt.Sprint(i, "/f")] = ""
	}
	testkit.Write(t, root, tree)
	var paced, ran atomic.Int32
	opts := Options{Workers: 16, Share: func() int { return 3 }, Pace: func(context.Context) error { paced.Add(1); return nil }}
	testkit.Must(t, Walk(t.Context(), []Root[none]{{Path: root}}, opts, Visitor[none]{
		Batch: func(b *Batch[none]) error {
			ran.Or(1 << b.Worker)
			time.Sleep(time.Millisecond)
			return descendAll(b)
		},
		Error: failOnError,
	}))
	if ran.Load() != 0b111 || paced.Load() != 41+80 {
		t.Errorf("workers %b ran, and %d operations were paced; want three, and 41 reads and 80 stats", ran.Load(), paced.Load())
	}
}
