//go:build linux

package scan_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func output(t *testing.T, c *testkit.CLI, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testkit.Need(t, program), args...)
	cmd.Dir = c.Dir
	out, err := cmd.Output()
	testkit.Must(t, err)
	return string(out)
}

func wantAsDu(t *testing.T, c *testkit.CLI, args ...string) report {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(output(t, c, "du", append([]string{"-csB1"}, args...)...)), "\n")
	want, err := strconv.ParseInt(strings.Fields(lines[len(lines)-1])[0], 10, 64)
	testkit.Must(t, err)
	got := scanJSON(c, 0, args...)
	if got.DiskBytes != want {
		t.Errorf("scan %q: %d bytes on disk, and du says %d", args, got.DiskBytes, want)
	}
	return got
}

func TestTotalsAgreeWithDuAndFind(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	testkit.Write(t, c.Dir, testkit.Tree{"tree/sparse": "", "tree/long-link": "-> " + sized(200), "other/": ""})
	random := trees.NewRandom(c.Path("tree"), 1)
	random.HardLinks, random.MaxSize = true, 100_000
	testkit.Must(t, random.Grow(500))
	testkit.Must(t, os.Truncate(c.Path("tree/sparse"), 1<<30))
	testkit.Must(t, os.Link(c.Path("tree/sparse"), c.Path("other/link")))
	testkit.Must(t, syscall.Mkfifo(c.Path("tree/fifo"), 0o644))

	for _, roots := range [][]string{{"tree"}, {"tree", "other"}, {"."}} {
		got := wantAsDu(t, c, roots...)
		want, seen := totals{DiskBytes: got.DiskBytes}, map[string]bool{}
		for line := range strings.Lines(output(t, c, "find", append(roots, "-printf", `%y %i %s\n`)...)) {
			var kind, inode string
			var size int64
			_, err := fmt.Sscan(line, &kind, &inode, &size)
			testkit.Must(t, err)
			*map[string]*int64{"f": &want.Files, "d": &want.Dirs, "l": &want.Symlinks, "p": &want.Others}[kind]++
			if kind == "f" && !seen[inode] {
				seen[inode], want.Bytes = true, want.Bytes+size
			}
		}
		if got.totals != want || got.Bytes >= 2<<30 {
			t.Errorf("%q: %+v, and find says %+v", roots, got.totals, want)
		}
	}
	wantAsDu(t, c, "tree", ".", "tree")
}

func TestMountsCountOnce(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	testkit.Write(t, c.Dir, testkit.Tree{"data/file": sized(10_000)})
	testkit.MountTmpfs(t, c.Path("memory"), 1<<20)
	testkit.Write(t, c.Dir, testkit.Tree{"memory/file": sized(500)})
	if got := wantAsDu(t, c, "-x", "."); got.Bytes != 10_000 || got.Dirs != 3 {
		t.Errorf("on one file system: %+v", got.totals)
	}
	alone := wantAsDu(t, c, ".")
	testkit.MountBind(t, c.Path("again"), c.Path("data"))
	testkit.MountBind(t, c.Path("data/loop"), c.Dir)
	if got := scanJSON(c, 0, "."); got.totals != alone.totals {
		t.Errorf("with bind mounts: %+v, want %+v", got.totals, alone.totals)
	}
	if got := scanJSON(c, 0, "--exclude", "loop", "data", "again"); got.Bytes != 10_000 || got.Files != 1 {
		t.Errorf("a root and its bind mount: %+v", got.totals)
	}
}

func TestFollowCountsEachTargetOnce(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	testkit.Write(t, c.Dir, testkit.Tree{
		"in/own": sized(7), "in/own-again": "-> own", "in/loop": "-> .", "in/a": "-> ../out", "in/b": "-> ../out",
		"in/c": "-> ../out/file", "out/file": sized(9000), "out/back": "-> ../in",
	})
	if got := wantAsDu(t, c, "-L", "in"); got.Bytes != 9007 || got.Dirs != 2 {
		t.Errorf("%+v", got.totals)
	}
}

func TestUnreadableDirectoryIsReportedAndIsNoChange(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	testkit.Write(t, c.Dir, testkit.Tree{"tree/locked/a": sized(5000), "tree/blind/b": sized(5000), "tree/open/c": sized(30)})
	c.DropRoot()
	c.Run("scan", "--save", "whole", "tree").Expect(0)
	testkit.Must(t, os.Chmod(c.Path("tree/locked"), 0))
	testkit.Must(t, os.Chmod(c.Path("tree/blind"), 0o444))
	got := scanJSON(c, 1, "--since", "whole", "--save", "holed", "tree")
	if got.Bytes != 30 || got.Partial || len(got.Growth.Changes) > 0 || len(got.Errors) != 2 || got.Errors[1].Path != "tree/locked" {
		t.Errorf("%+v", got)
	}
	testkit.Must(t, os.Chmod(c.Path("tree/locked"), 0o755))
	testkit.Must(t, os.Chmod(c.Path("tree/blind"), 0o755))
	if got := scanJSON(c, 0, "--since", "holed", "tree"); len(got.Growth.Changes) > 0 {
		t.Errorf("readable again: %+v", got.Growth)
	}
}

func TestVanishingFilesAreNoError(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	tree := testkit.Tree{}
	for i := range 50 {
		tree[fmt.Sprint(i%5, "/sub/", i)] = ""
	}
	done := make(chan struct{})
	var churn sync.WaitGroup
	defer churn.Wait()
	defer close(done)
	churn.Go(func() {
		for {
			testkit.Write(t, c.Path("churn"), tree)
			testkit.Must(t, os.RemoveAll(c.Path("churn")))
			select {
			case <-done:
				return
			default:
			}
		}
	})
	for range 25 {
		c.Run("scan").Expect(0)
	}
}

func TestEveryDirectoryAgreesWithDu(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	testkit.Write(t, c.Dir, testkit.Tree{"t/a/b/c/f": sized(9000), "t/a/g": sized(5000), "t/empty/": "", "t/h": "x"})
	var got []string
	for _, dir := range scanJSON(c, 0, "--depth", "2", "t").Tree {
		got = append(got, fmt.Sprintf("%d\t%s\n", dir.DiskBytes, dir.Path))
	}
	slices.Sort(got)
	if want := slices.Sorted(strings.Lines(output(t, c, "du", "-B1", "-d2", "t"))); !slices.Equal(got, want) {
		t.Errorf("%q, and du says %q", got, want)
	}
}
