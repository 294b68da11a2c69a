package dupes_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func (r rig) freeBytes(dir string) int64 {
	file, err := os.Open(r.Path(dir))
	r.must(err)
	defer file.Close()
	r.must(unix.Syncfs(int(file.Fd())))
	var st unix.Statfs_t
	r.must(unix.Statfs(r.Path(dir), &st))
	return int64(st.Bfree) * st.Frsize
}

func TestReflinksOnXFS(t *testing.T) {
	const big, small = 20<<20 + 123, 100
	r := newRig(t, nil)
	testkit.MountXFS(t, r.Path("x"))
	for name, size := range map[string]int64{"d1/foo": big, "d2/bar": big, "d2/baz": big, "s1": small, "s2": small} {
		r.must(trees.WriteFile(r.Path("x/"+name), 1, size))
	}
	r.must(os.Chmod(r.Path("x/d2/bar"), 0o600))
	r.date("x/d1/foo", 2001)
	r.date("x/d2/bar", 2002)
	expectSame, free := r.remember("x"), r.freeBytes("x")

	got := r.reclaim(0, "reflink", "x")
	r.expectBytes(got.Reclaimable, 2*big+small)
	r.expectBytes(got.Reclaimed, 2*big+small)
	if freed := r.freeBytes("x") - free; freed < 2*big-1<<20 {
		t.Errorf("only %d bytes were freed", freed)
	}
	expectSame()

	if again := r.reclaim(0, "reflink", "x"); len(again.Steps) > 0 || again.Journal != "" || again.Reclaimable > 0 {
		t.Errorf("the second run did something: %+v", again)
	}
	r.dupes(0, "--undo", got.Journal)
	expectSame()

	// A new keeper frees the clones' blocks once, with the last of them.
	r.must(trees.WriteFile(r.Path("x/new"), 1, big))
	got = r.reclaim(0, "reflink", "x", "--keep", "newest")
	r.expectBytes(got.Reclaimable, big)
	r.expectBytes(got.Reclaimed, big)

	r.must(trees.FlipByte(r.Path("x/d2/bar"), 10<<20))
	r.expect(r.dupes(0, "x", "--min-size", "1K").groups(), "x/d1/foo x/d2/baz x/new")
}

func TestNoOtherActionStandsInForAReflink(t *testing.T) {
	r := newRig(t, nil)
	testkit.MountTmpfs(t, r.Path("t"), 1<<20)
	r.write(tree{"t/a": "same", "t/b": "same"})
	expectSame := r.remember(".")
	if got := r.reclaim(1, "reflink", "t"); len(got.Errors) != 1 || !strings.Contains(got.Errors[0].Error, "without reflinks") {
		t.Errorf("got %+v", got)
	}
	expectSame()
}

func TestHardLinksDoNotCrossFileSystems(t *testing.T) {
	r := newRig(t, nil)
	testkit.MountTmpfs(t, r.Path("other"), 1<<20)
	files := tree{"here/a": "same", "other/b": "same", "other/c": "same"}
	r.write(files)
	r.expect(r.dupes(0, ".", "--one-file-system").groups())
	r.expectSkip(r.reclaim(0, "hardlink", ".", "--keep", "first"), "other/b", "another file system")
	r.expectTree(files)
	if !r.linked("other/b", "other/c") {
		t.Error("the copies on the second file system are not linked")
	}
}

func TestBindMounts(t *testing.T) {
	r := newRig(t, tree{"d/sub/f": "only", "safe/deep/x": "same", "y": "same"})
	testkit.MountBind(t, r.Path("view"), r.Path("d/sub"))
	testkit.MountBind(t, r.Path("window"), r.Path("safe/deep"))
	expectSame := r.remember(".")
	r.expect(r.reclaim(0, "delete", "d", "view").groups())
	r.expect(names(r.dupes(1, "d", "--in", "view").Missing), "d/sub/f")
	r.write(tree{"d/g": "only"})
	r.expect(names(r.dupes(1, "d", "--exclude", "/sub", "--in", "view").Missing), "d/g")
	r.must(os.Remove(r.Path("d/g")))
	r.expectSkip(r.reclaim(0, "hardlink", "y", "window", "--keep", "first"), "window/x", "another mount")
	expectSame()

	r.reclaim(0, "delete", "y", "window", "--keep", "first", "--protect", "safe")
	r.stat("safe/deep/x")
}

func TestOneFileSeenThroughAnOverlayIsNotDeleted(t *testing.T) {
	r := newRig(t, tree{"lower/f": "the only copy"})
	testkit.MountOverlay(t, r.Path("merged"), r.Path("lower"))
	r.expect(names(r.dupes(1, "lower", "--in", "merged").Missing), "lower/f")
	r.reclaim(0, "delete", "merged", "lower", "--keep", "first")
	r.expectTree(tree{"lower/f": "the only copy", "merged/f": "the only copy"})
}

func TestExFAT(t *testing.T) {
	r := newRig(t, nil)
	testkit.MountExFAT(t, r.Path("card"))
	files := tree{"card/Photos/a": "same", "card/Photos/b": "same", "card/Photos/only": "one of a kind"}
	r.write(files)
	r.reclaim(1, "hardlink", "card")
	r.expectTree(files)
	r.expect(r.reclaim(0, "delete", "card/Photos/only", "card/photos/ONLY").groups())
	r.reclaim(0, "delete", "card", "--protect", "card/PHOTOS")
	r.reclaim(0, "delete", "card", "--ignore", "card/photos/B")
	r.expectTree(files)
	got := r.reclaim(0, "delete", "card/Photos", "card/PHOTOS", "--keep", "first")
	r.expectTree(tree{"card/Photos/a": "same", "card/Photos/only": "one of a kind"})
	r.expect(names(r.dupes(1, "card/Photos", "--in", "card/photos").Missing), "card/Photos/a", "card/Photos/only")
	r.dupes(0, "--undo", got.Journal)
	r.expectTree(files)
}

func TestOwnersAndExtendedAttributes(t *testing.T) {
	r := newRig(t, nil)
	testkit.MountXFS(t, r.Path("x"))
	r.write(tree{"x/a": "same", "x/owned": "same", "x/tagged": "same"})
	r.must(os.Chown(r.Path("x/owned"), testkit.Nobody, testkit.Nobody))
	r.must(unix.Setxattr(r.Path("x/tagged"), "user.tag", []byte("\xff\x00red"), 0))
	expectSame := r.remember(".")
	got := r.reclaim(0, "hardlink", "x", "--keep", "first")
	r.expectSkip(got, "x/owned", "another owner")
	r.expectSkip(got, "x/tagged", "extended attributes")
	got = r.reclaim(0, "delete", "x", "--keep", "first")
	r.expect(names(r.dupes(0, "--undo", got.Journal).Restored), r.Path("x/owned"), r.Path("x/tagged"))
	expectSame()
}

func TestUndoOnAFullDiskCanBeRepeated(t *testing.T) {
	r := newRig(t, nil)
	testkit.MountTmpfs(t, r.Path("t"), 1<<20)
	content := string(trees.Bytes(1, 400_000))
	r.write(tree{"t/a": content, "t/b": content})
	expectSame := r.remember(".")
	journal := r.reclaim(0, "hardlink", "t").Journal
	r.write(tree{"t/filler": content})
	r.dupes(1, "--undo", journal)
	r.expectTree(tree{"t/a": content, "t/b": content, "t/filler": content})
	r.must(os.Remove(r.Path("t/filler")))
	r.dupes(0, "--undo", journal)
	expectSame()
}

func TestNamesAreBytes(t *testing.T) {
	const odd = "caf\xe9\n\x1b[31m"
	r := newRig(t, tree{"=1+1": "same", odd: "same", "sub/x": "differs"})
	r.must(unix.Mkfifo(r.Path("sub/pipe"), 0o644))
	for format, want := range map[string]string{
		"nul":    "=1+1\x00" + odd + "\x00\x00",
		"fdupes": "=1+1\n" + `caf\xe9\x0a\x1b[31m` + "\n\n",
		"csv":    ",file,4,./=1+1,\n",
		"text":   `  caf\xe9\x0a\x1b[31m` + "\n",
	} {
		if out := r.Run("dupes", ".", "--format", format).Expect(0).Stdout; !strings.Contains(out, want) {
			t.Errorf("%s: no %q in %q", format, want, out)
		}
	}
	r.expect(names(r.dupes(1, "sub", "--in", ".").Missing), "sub/pipe", "sub/x")
	expectSame := r.remember(".")
	got := r.reclaim(0, "delete", ".", "--keep", "first")
	r.expect([]string{string(got.Steps[0].Base64)}, odd)
	r.dupes(0, "--undo", got.Journal)
	expectSame()
}

func TestFewDescriptors(t *testing.T) {
	files := tree{}
	for i := range 600 {
		files[fmt.Sprint(i%30, "/", i)] = strings.Repeat(fmt.Sprint(i%7), 200_000)
	}
	r := newRig(t, files)
	r.Wrapper = []string{testkit.Need(t, "prlimit"), "--nofile=64:64"}
	got := r.reclaim(0, "hardlink", ".", "--workers", "64")
	r.expectBytes(got.Reclaimed, 593*200_000)
	r.dupes(0, "--undo", got.Journal, "--workers", "64")
}
