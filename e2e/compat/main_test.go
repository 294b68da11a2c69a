// Package compat_test holds treehaul to its two promises: what a release stored
// still opens, and what it offered is still there. The files in testdata were
// written by released versions. Add to them, but never change one.
package compat_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// withSample returns a CLI whose working directory is a copy of testdata/NAME.
func withSample(t *testing.T, name string) *testkit.CLI {
	t.Helper()
	c := testkit.New(t)
	testkit.Must(t, os.CopyFS(c.Dir, os.DirFS(filepath.Join("testdata", name))))
	return c
}
