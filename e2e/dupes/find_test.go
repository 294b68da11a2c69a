package dupes_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestOnlyTheTopmostMatchIsShown(t *testing.T) {
	r := newRig(t, tree{
		"A/A1/x": "one", "A/A1/y": "three", "A/z": "eleven",
		"B/B1/x": "one", "B/B1/y": "three", "B/z": "eleven",
		"C/C1/x": "one", "C/C1/y": "three", "C/other": "something else",
	})
	got := r.dupes(0, ".")
	r.expect(got.groups(), "A/A1/ B/B1/ C/C1/", "A/ B/")
	r.expectBytes(got.Reclaimable, 2*8+6)
	if a, b := got.Groups[0], got.Groups[1]; a.Kind != "dir" || len(a.ID) != 7 || a.Size != 8 || a.NamesDiffer || !b.NamesDiffer {
		t.Errorf("got %+v", got.Groups)
	}
	r.expect(r.dupes(0, "--files-only", ".").groups(), "A/A1/y B/B1/y C/C1/y", "A/z B/z", "A/A1/x B/B1/x C/C1/x")
	// With the parents' match hidden, what followed from it is news.
	r.expect(r.dupes(0, "--max-size", "10", ".").groups(), "A/A1/ B/B1/ C/C1/", "A/z B/z")
}

func TestSizeFiltersDoNotChangeIdentity(t *testing.T) {
	big := strings.Repeat("x", 5000)
	r := newRig(t, tree{"a/big": big, "a/note": "yes", "b/big": big, "b/note": "no!", "c/big": big, "c/note": "yes"})
	r.expect(r.dupes(0, "--min-size", "1K", ".").groups(), "a/big b/big c/big", "a/ c/")
}

func TestEntriesThatDoNotCount(t *testing.T) {
	r := newRig(t, tree{
		"a/f": "same", "b/f": "same", "b/empty": "", "b/void/": "", "b/link": "-> f", "b/.git/HEAD": "same",
		"b/X.app/f": "same", "b/.DS_Store": "same", "a/nothing": "",
	})
	got := r.dupes(0, ".")
	r.expect(got.groups(), "a/ b/")
	if members := got.Groups[0].Members; members[0].Uncounted != 1 || members[1].Uncounted != 6 {
		t.Errorf("got %+v", members)
	}
	r.expect(r.dupes(0, "--min-size", "0", ".").groups(), "a/ b/", "a/nothing b/empty")
	r.expect(r.dupes(0, "--no-default-ignores", "--files-only", ".").groups(), "a/f b/.DS_Store b/.git/HEAD b/X.app/f b/f")
}

func TestIgnoringPaths(t *testing.T) {
	r := newRig(t, tree{"t/a/f": "same", "t/b/f": "same", "t/c/a/f": "same", "t/c/deep/f": "same", "t/setup.pkg": "same"})
	files := func(args ...string) []string { return r.dupes(0, append(args, "--files-only", "t")...).groups() }
	r.expect(files("-i", "t/a", "-i", r.Path("t/b/f")), "t/c/a/f t/c/deep/f t/setup.pkg")
	r.expect(files("-i", "a/"), "t/b/f t/c/a/f t/c/deep/f t/setup.pkg")
	r.expect(files("-i", "deep", "--exclude", "*.pkg"), "t/a/f t/b/f t/c/a/f")
	r.expect(r.dupes(0, "t/a", "t/b", "t/setup.pkg", "-i", "t/a").groups(), "t/b/f t/setup.pkg")
}

func TestNoFileIsItsOwnDuplicate(t *testing.T) {
	files := tree{"d/sub/f": "only", "alias": "-> d"}
	r := newRig(t, files)
	for _, paths := range [][]string{
		{"d", "d"}, {"d", "./d/"}, {"d", r.Path("d")}, {"d", "alias"}, {"d/sub", "d"}, {".", "alias/sub/.."},
		{"d/sub/f", "d"}, {"d/sub/f", "alias/sub/f"},
	} {
		r.expect(r.dupes(0, paths...).groups())
		r.reclaim(0, "delete", paths...)
		r.expectTree(files)
	}
}

func TestNestedPathsKeepTheOuterOneWhole(t *testing.T) {
	r := newRig(t, tree{"a/sub/f": "one", "a/g": "three", "b/sub/f": "one", "b/g": "three"})
	r.expect(r.dupes(0, "a/sub", "a", "b").groups(), "a/ b/")
}

func TestHardLinksAreOneFile(t *testing.T) {
	r := newRig(t, tree{"t/a": "12345", "t/lone": "123456", "out/": ""})
	r.link("t/a", "t/a2")
	r.link("t/lone", "t/lone2")
	r.expect(r.dupes(0, "t").groups())

	r.write(tree{"t/b": "12345"})
	got := r.dupes(0, "t")
	r.expect(got.groups(), "t/a t/b")
	r.expect(names(got.Groups[0].Members[0].Links), "t/a2")
	r.expectBytes(got.Reclaimable, 5)

	r.link("t/a", "out/a")
	r.expectBytes(r.dupes(0, "t").Reclaimable, 5)
	r.link("t/b", "out/b")
	r.expectBytes(r.dupes(0, "t").Reclaimable, 0)
}

func TestFilesWithOneMD5AreStillTwo(t *testing.T) {
	// The collision published by Wang and Yu.
	first, err := hex.DecodeString("d131dd02c5e6eec4693d9a0698aff95c2fcab58712467eab4004583eb8fb7f8955ad340609f4b30283e488832571415a" +
		"085125e8f7cdc99fd91dbdf280373c5bd8823e3156348f5bae6dacd436c919c6dd53e2b487da03fd02396306d248cda0" +
		"e99f33420f577ee8ce54b67080a80d1ec69821bcb6a8839396f9652b6ff72a70")
	second := []byte(string(first))
	for _, at := range []int{19, 45, 59, 83, 109, 123} {
		second[at] ^= 0x80
	}
	r := newRig(t, tree{"a/f": string(first), "b/f": string(second)})
	r.must(err)
	if out := r.Run("dupes", "--all", "--hash", "md5", ".").Expect(0).Stdout; strings.Count(out, "79054025255fb1a26e4bc422aef54eb4") != 2 {
		t.Fatalf("the files do not collide:\n%s", out)
	}
	r.expect(r.dupes(0, "--all", "--hash", "md5", "--cache", ".").groups())
}

func TestUnreadableEntries(t *testing.T) {
	r := newRig(t, tree{"a/f": "same", "a/g": "other", "b/f": "same", "b/g": "other", "c/f": "same", "c/g": "other", "c/shut/x": "hidden!"})
	r.DropRoot()
	r.must(os.Chmod(r.Path("b/g"), 0))
	r.must(os.Chmod(r.Path("c/shut"), 0))
	got := r.dupes(1, ".")
	r.expect(got.groups(), "a/f b/f c/f", "a/g c/g")
	r.expect(got.failed(), "b/g", "c/shut")
}

func TestTheCacheNoticesAnEditThatKeepsSizeAndMtime(t *testing.T) {
	content := string(trees.Bytes(1, 100_000))
	r := newRig(t, tree{"a": content, "b": content})
	r.expect(r.dupes(0, ".").groups(), "a b")
	if _, err := os.Stat(r.CacheDir); err == nil {
		t.Error("there is a cache without --cache")
	}
	r.expect(r.dupes(0, "--cache", ".").groups(), "a b")
	r.must(trees.FlipByte(r.Path("b"), 50_000))
	r.expect(r.dupes(0, "--cache", ".").groups())
}

func TestManyPathsAndDeepOnes(t *testing.T) {
	r := newRig(t, nil)
	var paths []string
	for i := range 200 {
		r.write(tree{fmt.Sprint("d", i, "/f"): "same"})
		paths = append(paths, fmt.Sprint("d", i))
	}
	root, err := os.OpenRoot(r.Dir)
	r.must(err)
	defer root.Close()
	deep := strings.Repeat(strings.Repeat("n", 200)+"/", 30)
	r.must(root.MkdirAll(deep, 0o755))
	r.must(root.WriteFile(deep+"f", []byte("same"), 0o644))
	expectSame := r.remember(".")
	got := r.reclaim(0, "hardlink", append(paths, deep[:200])...)
	r.expectBytes(got.Reclaimed, 200*4)
	r.dupes(0, "--undo", got.Journal)
	expectSame()
}
