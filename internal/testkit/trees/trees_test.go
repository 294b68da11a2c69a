//go:build linux

package trees_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestASeedGivesOneTree(t *testing.T) {
	grow := func(seed uint64) string {
		random := trees.NewRandom(t.TempDir(), seed)
		random.HardLinks = true
		growErr := random.Grow(50)
		if _, err := random.Mutate(100); errors.Join(growErr, err) != nil {
			t.Fatal(growErr, err)
		}
		return random.Dir
	}
	const aspects = trees.Data | trees.Modes | trees.HardLinks
	if err := trees.Compare(grow(1), grow(1), aspects); err != nil {
		t.Error(err)
	}
	if trees.Compare(grow(1), grow(2), aspects) == nil {
		t.Error("two seeds gave one tree")
	}
}

func TestEachAspectSeesItsChangeAlone(t *testing.T) {
	for aspect, change := range map[trees.Aspects]func(path string) error{
		trees.Data:      func(path string) error { return trees.FlipByte(path, 500) },
		trees.Modes:     func(path string) error { return os.Chmod(path, 0o600) },
		trees.FileTimes: func(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1, 0)) },
		trees.Xattrs:    func(path string) error { return unix.Setxattr(path, "user.a", []byte("b"), 0) },
		trees.HardLinks: func(path string) error { return errors.Join(os.Remove(path), os.Link(path+"2", path)) },
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		for _, name := range []string{path, path + "2"} {
			if err := errors.Join(trees.WriteFile(name, 1, 1000), os.Chtimes(name, time.Time{}, time.Unix(9, 0))); err != nil {
				t.Fatal(err)
			}
		}
		take := func(aspects trees.Aspects) trees.Snapshot {
			snapshot, err := trees.Take(dir, aspects)
			if err != nil {
				t.Fatal(err)
			}
			return snapshot
		}
		with, without := take(aspect), take(trees.Everything&^aspect)
		if err := change(path); err != nil {
			t.Fatal(err)
		}
		if len(with.Diff(take(aspect))) == 0 {
			t.Errorf("aspect %b missed its change", aspect)
		}
		if lines := without.Diff(take(trees.Everything &^ aspect)); len(lines) > 0 {
			t.Errorf("without aspect %b: %q", aspect, lines)
		}
	}
}
