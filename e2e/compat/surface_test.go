package compat_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

var record = flag.Bool("record", false, "add what is new to the listings in testdata/surface")

// expectListed compares what treehaul offers now with a committed listing.
// Recording only adds lines, so nothing can leave a listing by accident.
func expectListed(t *testing.T, name string, offered []string) {
	t.Helper()
	path := filepath.Join("testdata", "surface", name+".txt")
	text, err := os.ReadFile(path)
	if !*record {
		testkit.Must(t, err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range listed {
		if !slices.Contains(offered, line) {
			t.Errorf("gone or changed, which breaks users: %s", line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, offered))))
	if *record {
		testkit.Must(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
		return
	}
	for _, line := range all {
		if !slices.Contains(listed, line) {
			t.Errorf("new; if it can stay for good, run `make test PACKAGES=./e2e/compat ARGS=-record`: %s", line)
		}
	}
}
