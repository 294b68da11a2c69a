package testkit

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// Tree is a small tree as a literal: slash-separated paths and their contents.
// A path that ends in a slash is an empty directory, and the content
// "-> TARGET" makes a symlink.
type Tree map[string]string

const symlinkArrow = "-> "

// Write adds a tree to dir, which it creates if need be.
func Write(t testing.TB, dir string, tree Tree) {
	t.Helper()
	Must(t, os.MkdirAll(dir, 0o755))
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		path := filepath.Join(dir, filepath.FromSlash(name))
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if strings.HasSuffix(name, "/") {
			Must(t, os.MkdirAll(path, 0o755))
		} else if target, ok := strings.CutPrefix(tree[name], symlinkArrow); ok {
			Must(t, os.Symlink(target, path))
		} else {
			Must(t, os.WriteFile(path, []byte(tree[name]), 0o644))
		}
	}
}

// Read returns what dir holds; a missing directory holds nothing. A special
// file's content is its type, as fs.FileMode prints it.
func Read(t testing.TB, dir string) Tree {
	t.Helper()
	tree := Tree{}
	Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if path == dir && (err == nil || os.IsNotExist(err)) {
			return nil
		} else if err != nil {
			return err
		}
		name := filepath.ToSlash(path[len(dir)+1:])
		delete(tree, name[:strings.LastIndex(name, "/")+1])
		switch entry.Type() {
		case fs.ModeDir:
			tree[name+"/"] = ""
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			tree[name] = symlinkArrow + target
			return err
		case 0:
			data, err := os.ReadFile(path)
			tree[name] = string(data)
			return err
		default:
			tree[name] = entry.Type().String()
		}
		return nil
	}))
	return tree
}

// Expect fails the test unless the tree equals want.
func (got Tree) Expect(t testing.TB, want Tree) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if content, ok := got[name]; !ok {
			t.Errorf("%q is missing", name)
		} else if content != want[name] {
			t.Errorf("%q holds %.40q (%d bytes), want %.40q (%d bytes)", name, content, len(content), want[name], len(want[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if _, ok := want[name]; !ok {
			t.Errorf("%q should not be there", name)
		}
	}
}

// ExpectSame fails the test unless two directories agree in the given aspects.
func ExpectSame(t testing.TB, wantDir, gotDir string, aspects trees.Aspects) {
	t.Helper()
	if err := trees.Compare(wantDir, gotDir, aspects); err != nil {
		t.Error(err)
	}
}
