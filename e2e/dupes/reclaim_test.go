package dupes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNothingHappensWithoutConsent(t *testing.T) {
	files := tree{"a": "same", "b": "same"}
	r := newRig(t, files)
	r.Env = []string{"TREEHAUL_YES=true", "TREEHAUL_RECLAIM=delete"}
	r.Stdin = strings.NewReader("y\n")
	r.dupes(0, ".", "--yes")
	for code, args := range map[int][]string{2: {}, 0: {"--dry-run", "--yes"}} {
		got := r.dupes(code, append(args, ".", "--reclaim", "delete")...)
		if len(got.Steps) != 1 || got.Steps[0].Done || got.Journal != "" {
			t.Errorf("got %+v", got)
		}
	}
	r.expectTree(files)
}

func TestKeepRules(t *testing.T) {
	for rule, kept := range map[string]string{"": "y/oldest", "oldest": "y/oldest", "newest": "y/newest", "shortest": "y/s", "first": "z/listed-first"} {
		r := newRig(t, tree{"y/oldest": "same", "y/newest": "same", "y/s": "same", "z/listed-first": "same"})
		for name, year := range map[string]int{"y/oldest": 2001, "y/s": 2002, "z/listed-first": 2003, "y/newest": 2004} {
			r.date(name, year)
		}
		r.Env = []string{"TREEHAUL_KEEP=" + rule}
		r.expectBytes(r.reclaim(0, "delete", "z", "y").Reclaimed, 12)
		r.stat(kept)
	}
}

func TestNothingInAProtectedRootIsTouched(t *testing.T) {
	for _, method := range []string{"delete", "hardlink"} {
		r := newRig(t, tree{"safe/a/f": "same", "safe/b/f": "same", "loose/f": "same", "alias": "-> safe"})
		r.date("loose/f", 1999)
		expectSame := r.remember("safe")
		r.reclaim(0, method, "safe/a", "safe/b", "--protect", "alias")
		got := r.reclaim(0, method, ".", "--protect", r.Path("safe"))
		expectSame()
		if len(got.Steps) != 1 || got.Steps[0].Path != "loose/f" || !got.Steps[0].Done {
			t.Errorf("got %+v", got)
		}
	}
}

func TestProtectingOneFileOrNothing(t *testing.T) {
	r := newRig(t, tree{"a": "same", "b": "same", "c": "same"})
	r.reclaim(2, "delete", ".", "--protect", "misspelt")
	r.reclaim(2, "delete", ".", "--protect", "")
	r.reclaim(0, "delete", ".", "--protect", "b", "--protect", "c")
	r.expectTree(tree{"b": "same", "c": "same"})
}

func TestAGlobDoesNotBringBackWhatIsIgnored(t *testing.T) {
	files := tree{"p/a/f": "same", "p/keep/f": "same", "p/keep/sub/f": "same"}
	r := newRig(t, files)
	for _, paths := range [][]string{{"p/a", "p/keep"}, {"p/a/f", "p/keep/f", "p/keep/sub"}} {
		for _, ignore := range []string{"p/keep", "keep"} {
			r.reclaim(0, "delete", append(paths, "-i", ignore)...)
			r.expectTree(files)
		}
	}
	r.dupes(1, "p/a", "--in", "p/keep/sub", "p/keep/f", "-i", "p/keep")
	r.dupes(1, "p/keep/sub", "--in", "p/keep/f", "-i", "p/keep")
}

func TestAPatternThatMissesThePathItSpellsStopsAReclaim(t *testing.T) {
	files := tree{"p/a/f": "same", "p/keep/f": "same"}
	r := newRig(t, files)
	for _, args := range [][]string{
		{"p", "--exclude", "p/keep"}, {"p", "--exclude", r.Path("p/keep") + "/"}, {"p", "--exclude", "p/keep/f"},
		{"p/a", "p/keep", "--exclude", "keep"}, {"p/a/f", "p/keep/f", "--exclude", "keep/"},
	} {
		if got := r.reclaim(2, "delete", args...); !strings.Contains(got.Errors[0].Error, "--ignore") {
			t.Errorf("%q: %+v", args, got.Errors)
		}
		if found := r.Run(append([]string{"dupes"}, args...)...).Expect(0); !strings.Contains(found.Stderr, "is not left out") {
			t.Error(found)
		}
	}
	r.reclaim(0, "delete", "p", "--exclude", "keep")
	r.expectTree(files)
}

func TestLinkingEqualDirectoriesKeepsBothNames(t *testing.T) {
	files := tree{"d1/foo": "same", "d2/bar": "same"}
	r := newRig(t, files)
	r.expectBytes(r.reclaim(0, "hardlink", ".").Reclaimed, 4)
	r.expectTree(files)
	if again := r.reclaim(0, "hardlink", "."); !r.linked("d1/foo", "d2/bar") || len(again.Steps) > 0 || again.Reclaimable > 0 {
		t.Errorf("got %+v", again)
	}
}

func TestNothingInsideABundleOrRepositoryIsRemoved(t *testing.T) {
	r := newRig(t, tree{
		"One.app/Contents/lib": "shared", "One.app/Contents/main": "one", "Two.app/Contents/lib": "shared", "Two.app/Contents/main": "two",
		"lib": "shared", "p/.git/logs/HEAD": "log", "p/.git/logs/main": "log",
		"bare.git/refs/heads/main": "commit", "bare.git/refs/heads/topic": "commit", "disk.sparsebundle/bands/0": "zeros", "disk.sparsebundle/bands/1": "zeros",
	})
	expectSame := r.remember(".")
	for _, method := range []string{"delete", "hardlink"} {
		for _, args := range [][]string{{"."}, {".", "--no-default-ignores"}, {"One.app/Contents", "Two.app/Contents"}, {"p/.git"}} {
			r.reclaim(0, method, args...)
		}
		r.expectSkip(r.reclaim(0, method, "One.app", "Two.app", "lib"), "Two.app/Contents/lib", "part of Two.app")
	}
	expectSame()
}

func TestOtherModesAreNotHardLinked(t *testing.T) {
	r := newRig(t, tree{"a": "same", "b": "same", "private": "same", "private2": "same"})
	r.must(os.Chmod(r.Path("private"), 0o600))
	r.must(os.Chmod(r.Path("private2"), 0o600))
	r.expectSkip(r.reclaim(0, "hardlink", ".", "--keep", "first"), "private", "another mode")
	if !r.linked("a", "b") || !r.linked("private", "private2") || r.linked("a", "private") {
		t.Error("files are not linked by mode")
	}
}

func TestOnlyFilesOfTheChosenSizesAreTouched(t *testing.T) {
	r := newRig(t, tree{"a/big": "0123456789", "a/small": "1", "a/empty": "", "b/big": "0123456789", "b/small": "1", "b/empty": ""})
	r.reclaim(2, "delete", "a", "b", "--max-size", "0")
	r.reclaim(0, "delete", "a", "b", "--min-size", "0", "--max-size", "0")
	r.reclaim(0, "delete", "a", "b", "--min-size", "5", "--keep", "first")
	r.expectTree(tree{"a/big": "0123456789", "a/small": "1", "a/empty": "", "b/small": "1", "b/empty": ""})
	r.reclaim(0, "delete", "a", "b", "--min-size", "0", "--keep", "first")
	r.expectTree(tree{"a/big": "0123456789", "a/small": "1", "a/empty": "", "b/empty": ""})
}

func TestACopyWithLinksOutsideIsLeft(t *testing.T) {
	r := newRig(t, tree{"t/a": "same", "t/b": "same"})
	r.link("t/b", "outside")
	r.expectSkip(r.reclaim(0, "hardlink", "t", "--keep", "first"), "t/b", "hard links outside")
}

func TestASymlinkArgumentDoesNotReachItsTarget(t *testing.T) {
	files := tree{"a": "same", "far/b": "same", "link": "-> far/b"}
	r := newRig(t, files)
	r.reclaim(0, "delete", "link", "a", "--keep", "first")
	r.reclaim(0, "delete", "link", "far", "--keep", "first")
	r.expectTree(files)
}

func TestOneFailureDoesNotStopTheRest(t *testing.T) {
	r := newRig(t, tree{"a": "same", "fixed/b": "same", "z": "same"})
	r.DropRoot()
	r.must(os.Chmod(r.Path("fixed"), 0o555))
	r.expect(r.reclaim(1, "delete", ".", "--keep", "first").failed(), "fixed/b")
	r.expectTree(tree{"a": "same", "fixed/b": "same"})
}

func TestErrorsOfTheSearchAreToldOnceAndBeforeAnyChange(t *testing.T) {
	r := newRig(t, tree{"a": "same", "b": "same", "shut/c": "same"})
	r.DropRoot()
	r.must(os.Chmod(r.Path("shut"), 0))
	got := r.Run("dupes", ".", "--reclaim", "delete", "--yes").Expect(1)
	if !strings.HasPrefix(got.Stderr, "treehaul: read shut") || strings.Count(got.Stderr, "read shut") != 1 {
		t.Error(got)
	}
}

func TestNoChangeWithoutAJournal(t *testing.T) {
	files := tree{"a": "same", "b": "same", "blocked": "a file"}
	r := newRig(t, files)
	r.Env = []string{"XDG_STATE_HOME=" + r.Path("blocked")}
	r.reclaim(2, "delete", ".")
	r.expectTree(files)

	r.Env = []string{"XDG_STATE_HOME=" + r.Path("state")}
	if got := r.reclaim(0, "delete", "a", "b"); filepath.Dir(got.Journal) != r.Path("state/treehaul") {
		t.Errorf("the journal is %s", got.Journal)
	}
}
