package dupes_test

import (
	"os"
	"testing"
)

func TestInTakesAnyLayoutAndIgnoresNothing(t *testing.T) {
	r := newRig(t, tree{
		"old/a": "one", "old/sub/b": "two", "old/sub/b2": "two", "old/void/": "", "old/link": "-> a",
		"x/deep/er/first": "one", "x/l": "-> a", "y/.git/second": "two",
	})
	if got := r.dupes(0, "old", "--in", "x", "y"); !got.Contained {
		t.Errorf("got %+v", got)
	}
	r.dupes(0, "--in", "x", "--in", "y", "old")
	r.write(tree{"old/.git/HEAD": "ref", "old/.DS_Store": "v", "old/X.app/f": "app", "old/empty": "", "old/other": "-> b", "old/near": "twp"})
	got := r.dupes(1, "old", "--in", "x", "y")
	r.expect(names(got.Missing), "old/.DS_Store", "old/.git/HEAD", "old/X.app/f", "old/empty", "old/near", "old/other")
	if got.Contained || len(got.Errors) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestWhatComesBeforeInIsNeverACopy(t *testing.T) {
	r := newRig(t, tree{"a/f": "same", "b/f": "same", "c/": ""})
	r.expect(names(r.dupes(1, "a", "b", "--in", "c").Missing), "a/f", "b/f")
	r.expect(names(r.dupes(1, "a/f", "b/f", "--in", ".").Missing), "a/f", "b/f")
	r.dupes(0, "a/f", "--in", ".")
	r.dupes(2, "--in", "c", "a", "b")
}

func TestInNeverCountsTheDirectoryItself(t *testing.T) {
	r := newRig(t, tree{"top/d/f": "same", "top/d/sub/g": "same", "alias": "-> top/d", "top/pointer": "-> d/f"})
	for _, other := range []string{"top/d", "top", ".", "alias", "alias/sub", "top/d/sub/g", r.Path("top/d/sub/..")} {
		r.expect(names(r.dupes(1, "top/d", "--in", other).Missing), "top/d/f", "top/d/sub/g")
		r.expect(names(r.dupes(1, "top/d", "--exclude", "/sub", "--exclude", "/g", "--in", other).Missing), "top/d/f")
	}
	// A hard link outlives the directory.
	r.link("top/d/f", "top/kept")
	r.dupes(0, "top/d", "--in", "top")
}

func TestInCountsTheUnreadableAsMissing(t *testing.T) {
	files := tree{"d/f": "same", "d/shut/g": "more", "d/h": "a third"}
	r := newRig(t, files)
	r.write(tree{"o/f": "same", "o/g": "more", "o/h": "a third"})
	r.DropRoot()
	for _, name := range []string{"d/f", "d/shut", "o/h"} {
		r.must(os.Chmod(r.Path(name), 0))
	}
	got := r.dupes(1, "d", "--in", "o")
	r.expect(names(got.Missing), "d/f", "d/h", "d/shut/")
	r.expect(got.failed(), "d/f", "d/shut", "o/h")
}
