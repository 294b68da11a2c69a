//go:build unix

package scan_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
	"github.com/treehaul/treehaul/scan"
)

func mustScan(t *testing.T, opts scan.Options, paths ...string) scan.Result {
	t.Helper()
	result, err := scan.Scan(t.Context(), paths, opts)
	testkit.Must(t, err)
	return result
}

func randomTree(t *testing.T, seed uint64) *trees.Random {
	random := trees.NewRandom(t.TempDir(), seed)
	random.HardLinks, random.MaxSize = true, 50_000
	testkit.Must(t, random.Grow(600))
	return random
}

func sized(n int) string { return strings.Repeat("x", n) }

func serialTotals(t *testing.T, root string) (totals scan.Totals) {
	seen := map[uint64]bool{}
	testkit.Must(t, filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		testkit.Must(t, err)
		*map[fs.FileMode]*int64{0: &totals.Files, fs.ModeDir: &totals.Dirs, fs.ModeSymlink: &totals.Symlinks}[info.Mode().Type()]++
		if stat := info.Sys().(*syscall.Stat_t); !seen[stat.Ino] {
			seen[stat.Ino] = true
			if totals.DiskBytes += stat.Blocks * 512; info.Mode().IsRegular() {
				totals.Bytes += info.Size()
			}
		}
		return nil
	}))
	return totals
}

func TestEveryWorkerCountGivesTheSerialResult(t *testing.T) {
	root := randomTree(t, 1).Dir
	opts := scan.Options{Workers: 1, TopDirs: 7, TopFiles: 9, By: []scan.Grouping{scan.ByExtension, scan.ByOwner, scan.ByAge}}
	first := mustScan(t, opts, root)
	if want := serialTotals(t, root); first.Totals != want {
		t.Errorf("totals are %+v, want %+v", first.Totals, want)
	}
	for by, groups := range first.Groups {
		var files, length int64
		for _, group := range groups {
			files, length = files+group.Files, length+group.Bytes
		}
		if files != first.Files || length != first.Bytes {
			t.Errorf("by %s, the groups have %d files and %d bytes of %+v", by, files, length, first.Totals)
		}
	}
	for _, opts.Workers = range []int{2, 5, 32} {
		if got := mustScan(t, opts, root); !reflect.DeepEqual(got, first) {
			t.Errorf("%d workers: %+v\nwant %+v", opts.Workers, got, first)
		}
	}

	all := mustScan(t, scan.Options{TopDirs: -1, TopFiles: 1000}, root)
	if len(all.Tree) != int(all.Dirs) || !slices.Equal(first.Largest, all.Largest[:9]) {
		t.Errorf("%d of %d directories; largest %v, want %v", len(all.Tree), all.Dirs, first.Largest, all.Largest[:9])
	}
	slices.SortStableFunc(all.Tree, func(a, b scan.Dir) int { return cmp.Compare(b.DiskBytes, a.DiskBytes) })
	for _, dir := range first.Tree {
		if len(first.Tree) != 8 || !slices.Contains(all.Tree, dir) || dir.DiskBytes < all.Tree[7].DiskBytes {
			t.Errorf("%+v is not among the largest", dir)
		}
	}
}

func TestWhatCanBeReachedTwiceCountsOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Write(t, ".", testkit.Tree{"a/big": sized(1000), "a/in/small": sized(10), "b/": "", "alias": "-> a"})
	testkit.Must(t, os.Link("a/big", "b/link"))
	for paths, want := range map[string]string{
		"a b":              "3 files 3 dirs: a 1010, b 0",
		"b a":              "3 files 3 dirs: b 1000, a 10",
		"a ./a alias":      "2 files 2 dirs: a 1010",
		"a a/in":           "2 files 2 dirs: a 1000, a/in 10",
		"a/in a":           "2 files 2 dirs: a 1000, a/in 10",
		"a a/in/small":     "2 files 2 dirs: a 1000, a/in/small 10",
		"a/big b/link":     "2 files 0 dirs: a/big 1000, b/link 0",
		"b a/big ./a/big":  "2 files 1 dirs: a/big 1000, b 0",
		"a b a/big a/in b": "3 files 3 dirs: a/big 1000, a/in 10, a 0, b 0",
	} {
		result := mustScan(t, scan.Options{Apparent: true}, strings.Fields(paths)...)
		var roots []string
		for _, root := range result.Tree {
			roots = append(roots, fmt.Sprint(root.Path, " ", root.Bytes))
		}
		if got := fmt.Sprintf("%d files %d dirs: %s", result.Files, result.Dirs, strings.Join(roots, ", ")); got != want {
			t.Errorf("%s: %s, want %s", paths, got, want)
		}
	}
}

func TestSizeAndAgeSelectFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Write(t, ".", testkit.Tree{"d/empty": "", "d/old": sized(10), "big": sized(100)})
	lastWeek, yesterday := time.Now().AddDate(0, 0, -7), time.Now().AddDate(0, 0, -1)
	testkit.Must(t, os.Chtimes("d/old", lastWeek, lastWeek))
	for want, opts := range map[string]scan.Options{
		". big d d/empty d/old": {},
		"big d/old":             {MinSize: 10},
		"d/empty":               {MaxSize: new(int64(0))},
		"d/old":                 {ModifiedBefore: yesterday},
		"big":                   {ModifiedAfter: yesterday, MinSize: 1},
	} {
		entries, _, err := scan.Collect(t.Context(), []string{"."}, opts)
		var paths []string
		for _, e := range entries {
			paths = append(paths, e.Path)
		}
		if got := strings.Join(paths, " "); got != want || err != nil {
			t.Errorf("%+v: %s (%v), want %s", opts, got, err, want)
		}
	}
}

func TestStoppedScanKeepsWhatItFoundButMakesNoSnapshot(t *testing.T) {
	root := randomTree(t, 2).Dir
	ctx, cancel := context.WithCancel(t.Context())
	var seen atomic.Int64
	var snapshot bytes.Buffer
	result, err := scan.Scan(ctx, []string{root}, scan.Options{Workers: 2, TopDirs: 5, Snapshot: &snapshot, OnEntry: func(scan.Entry) error {
		if seen.Add(1) == 100 {
			cancel()
		}
		return nil
	}})
	if counted := result.Files + result.Dirs + result.Symlinks; !errors.Is(err, context.Canceled) || !result.Partial || counted != seen.Load() {
		t.Errorf("error %v, partial %v, %d of %d entries counted", err, result.Partial, counted, seen.Load())
	}
	if _, err := scan.Scan(t.Context(), []string{root}, scan.Options{Since: &snapshot}); !errors.Is(err, scan.ErrRefused) {
		t.Errorf("comparing with the unfinished snapshot: %v", err)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestFailedWritesAreErrors(t *testing.T) {
	for _, opts := range []scan.Options{{Snapshot: fullDisk{}}, {HTML: fullDisk{}}} {
		if _, err := scan.Scan(t.Context(), []string{t.TempDir()}, opts); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("%+v: %v", opts, err)
		}
	}
}
