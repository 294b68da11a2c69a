//go:build unix

package walk_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
	"github.com/treehaul/treehaul/walk"
)

// calls returns, sorted, what a walk tells a function that answers with reply.
func calls(t *testing.T, run func(fs.WalkDirFunc) error, reply func(path string) error) []string {
	var mu sync.Mutex
	var lines []string
	err := run(func(path string, entry fs.DirEntry, err error) error {
		line := fmt.Sprint(path, " ", err)
		if entry != nil {
			info, err := entry.Info()
			if err != nil {
				t.Error(err)
				return err
			}
			line += fmt.Sprint(entry, entry.Type(), fs.FormatFileInfo(info), info.ModTime(), info.Sys().(*syscall.Stat_t).Ino)
		}
		mu.Lock()
		defer mu.Unlock()
		lines = append(lines, line)
		return reply(path)
	})
	slices.Sort(lines)
	return append(lines, fmt.Sprint("returned ", err))
}

func wantAsStandard(t *testing.T, root string, reply func(path string) error) {
	t.Helper()
	want := calls(t, func(fn fs.WalkDirFunc) error { return filepath.WalkDir(root, fn) }, reply)
	for _, workers := range []int{0, 1, 2, 7} {
		got := calls(t, func(fn fs.WalkDirFunc) error {
			return walk.WalkDir(t.Context(), root, walk.Options{Workers: workers}, fn)
		}, reply)
		for i := range max(len(got), len(want)) {
			if i >= min(len(got), len(want)) || got[i] != want[i] {
				t.Fatalf("%q, %d workers: %d calls, want %d; from %q, want %q", root, workers, len(got), len(want), got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
			}
		}
	}
}

func carryOn(string) error { return nil }

func TestWalkDirCallsAsTheStandardOneDoes(t *testing.T) {
	root := t.TempDir()
	testkit.Must(t, trees.NewRandom(root, 2).Grow(500))
	huge := testkit.Tree{}
	for i := range 2500 {
		huge[fmt.Sprintf("huge/entry-with-a-long-name-%04d", i)] = ""
	}
	testkit.Write(t, root, huge)
	wantAsStandard(t, root, carryOn)
	wantAsStandard(t, root, func(path string) error {
		inHuge := strings.Contains(path, "/huge")
		if strings.HasSuffix(path, "-1700") || !inHuge && path != root && crc32.ChecksumIEEE([]byte(path[len(root):]))%16 == 0 {
			return fs.SkipDir
		}
		return nil
	})
}

func TestWalkDirTakesRootsAsTheStandardOneDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Write(t, ".", testkit.Tree{"d/e/f": "x", "file": "x", "link": "-> d"})
	for _, root := range []string{".", "./", "d", "./d/", "d//e", "d/e/..", "file", "link", "link/", "missing", ""} {
		wantAsStandard(t, root, carryOn)
	}
	for _, reply := range []error{fs.SkipDir, fs.SkipAll, errors.New("no")} {
		wantAsStandard(t, "d", func(string) error { return reply })
		wantAsStandard(t, "d", func(path string) error { return map[string]error{"d/e": reply}[path] })
	}
}

func TestEntriesOutliveTheWalk(t *testing.T) {
	root := t.TempDir()
	testkit.Write(t, root, testkit.Tree{"d/first": "1", "e/second": "22", "link": "-> e/second"})
	sizes := map[string]int64{}
	var kept []fs.DirEntry
	testkit.Must(t, walk.WalkDir(t.Context(), root, walk.Options{Workers: 1, Follow: true}, func(_ string, entry fs.DirEntry, err error) error {
		kept = append(kept, entry)
		return err
	}))
	for _, entry := range kept {
		info, err := entry.Info()
		testkit.Must(t, err)
		if entry.Type().IsRegular() {
			sizes[entry.Name()] = info.Size()
		}
	}
	if got := fmt.Sprint(sizes); got != "map[first:1 link:2 second:2]" {
		t.Error(got)
	}
}

func TestCancellation(t *testing.T) {
	root := t.TempDir()
	testkit.Write(t, root, testkit.Tree{"a/b/c/d": ""})
	ctx, cancel := context.WithCancel(t.Context())
	err := walk.WalkDir(ctx, root, walk.Options{}, func(path string, _ fs.DirEntry, _ error) error {
		if ctx.Err() != nil {
			t.Errorf("%s came after the end", path)
		}
		if path != root {
			cancel()
		}
		return nil
	})
	again := walk.Walk(ctx, root, walk.Options{}, func(walk.Entry) error { return errors.New("called") })
	if !errors.Is(err, context.Canceled) || !errors.Is(again, context.Canceled) {
		t.Errorf("WalkDir: %v; Walk: %v", err, again)
	}
}

func TestWalkSkipsAndFilters(t *testing.T) {
	root := t.TempDir()
	testkit.Write(t, root, testkit.Tree{"a/f.go": "123", "a/f.txt": "", "skipped/g.go": "", "vendor/h.go": ""})
	var seen []string
	opts := walk.Options{Workers: 1, Filter: walk.Filter{Include: []string{"*.go"}, Exclude: []string{"vendor/"}}}
	testkit.Must(t, walk.Walk(t.Context(), root, opts, func(e walk.Entry) error {
		if !e.IsDir() {
			seen = append(seen, fmt.Sprint(e.Path()[len(root):], e.Size(), e.Mode()))
		}
		return map[string]error{"skipped": fs.SkipDir}[e.Name()]
	}))
	if !slices.Equal(seen, []string{"/a/f.go3 -rw-r--r--"}) {
		t.Errorf("saw %q", seen)
	}
	testkit.Must(t, walk.Walk(t.Context(), root, opts, func(walk.Entry) error { return fs.SkipAll }))
}

func TestUnreadableDirectory(t *testing.T) {
	root := testkit.TempDir(t)
	testkit.Write(t, root, testkit.Tree{"locked/f": "", "open/f": ""})
	testkit.Must(t, os.Chmod(root+"/locked", 0))
	if os.Geteuid() == 0 {
		testkit.Must(t, syscall.Seteuid(testkit.Nobody))
		defer func() { testkit.Must(t, syscall.Seteuid(0)) }()
	}
	wantAsStandard(t, root, carryOn)

	ignore := func(walk.Entry) error { return nil }
	if err := walk.Walk(t.Context(), root, walk.Options{}, ignore); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("without OnError: %v", err)
	}
	var failed []string
	opts := walk.Options{Workers: 1, OnError: func(err *fs.PathError) error { failed = append(failed, err.Path); return nil }}
	if err := walk.Walk(t.Context(), root, opts, ignore); err != nil || !slices.Equal(failed, []string{root + "/locked"}) {
		t.Errorf("with OnError: %v, %q", err, failed)
	}
}

func TestLinksNoCloudSDK(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	testkit.Must(t, err)
	if strings.Contains(string(deps), "aws") || strings.Contains(string(deps), "net/http") {
		t.Errorf("package walk imports:\n%s", deps)
	}
}
