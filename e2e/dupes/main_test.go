// Package dupes_test checks dupes from outside, through the binary.
package dupes_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestScripts(t *testing.T) { testkit.Scripts(t, "testdata") }

type tree = testkit.Tree

type path struct {
	Path   string
	Base64 []byte `json:"path_base64"`
}

// report has the fields of everything that dupes prints.
type report struct {
	Groups []struct {
		ID, Kind, Digest string
		Size             int64
		Reclaimable      int64 `json:"reclaimable_bytes"`
		NamesDiffer      bool  `json:"names_differ"`
		Members          []struct {
			path
			Links     []path
			Uncounted int
		}
	}
	Reclaimable int64 `json:"reclaimable_bytes"`
	Reclaimed   int64 `json:"reclaimed_bytes"`
	Steps       []struct {
		path
		Keeper path
		Done   bool
	}
	Skipped           []struct{ Path, Reason string }
	Journal           string
	Contained         bool
	Missing, Restored []path
	Errors            []testkit.PathError
}

// rig is a working directory, and the binary to run in it. The tests do not run
// in parallel: a forked child would briefly hold another test's files open for writing.
type rig struct {
	*testkit.CLI
	t *testing.T
}

func newRig(t *testing.T, files tree) rig {
	r := rig{testkit.New(t), t}
	r.write(files)
	return r
}

func (r rig) write(files tree) { r.t.Helper(); testkit.Write(r.t, r.Dir, files) }

func (r rig) must(err error) { r.t.Helper(); testkit.Must(r.t, err) }

func (r rig) dupes(code int, args ...string) report {
	r.t.Helper()
	return testkit.JSON[report](r.Run(append([]string{"dupes", "--json"}, args...)...).Expect(code))
}

func (r rig) reclaim(code int, method string, args ...string) report {
	r.t.Helper()
	return r.dupes(code, append([]string{"--reclaim", method, "--yes"}, args...)...)
}

func (r rig) expect(got []string, want ...string) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("got %q, want %q", got, want)
	}
}

func (r rig) expectTree(want tree) { r.t.Helper(); testkit.Read(r.t, r.Dir).Expect(r.t, want) }

func (r rig) expectBytes(got, want int64) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("got %d bytes, want %d", got, want)
	}
}

func (r rig) expectSkip(got report, path, reason string) {
	r.t.Helper()
	for _, skip := range got.Skipped {
		if skip.Path == path && strings.Contains(skip.Reason, reason) {
			return
		}
	}
	r.t.Errorf("%s is not skipped for %q: %+v", path, reason, got)
}

// remember returns a check that dir is as it is now, but for the mtimes of directories.
func (r rig) remember(dir string) (expectSame func()) {
	take := func() trees.Snapshot {
		taken, err := trees.Take(r.Path(dir), trees.Everything&^trees.OtherTimes)
		r.must(err)
		return taken
	}
	before := take()
	return func() { r.t.Helper(); r.expect(before.Diff(take())) }
}

func (r rig) stat(name string) os.FileInfo {
	r.t.Helper()
	info, err := os.Lstat(r.Path(name))
	r.must(err)
	return info
}

func (r rig) linked(a, b string) bool { r.t.Helper(); return os.SameFile(r.stat(a), r.stat(b)) }

func (r rig) link(existing, name string) {
	r.t.Helper()
	r.must(os.Link(r.Path(existing), r.Path(name)))
}

func (r rig) date(name string, year int) {
	r.t.Helper()
	when := time.Date(year, 1, 2, 3, 4, 5, 6789, time.UTC)
	r.must(os.Chtimes(r.Path(name), when, when))
}

// groups returns each group's paths on a line, in the order printed.
func (got report) groups() (lines []string) {
	for _, group := range got.Groups {
		var paths []string
		for _, member := range group.Members {
			paths = append(paths, member.Path)
		}
		lines = append(lines, strings.Join(paths, " "))
	}
	return lines
}

func names(paths []path) (list []string) {
	for _, p := range paths {
		list = append(list, p.Path)
	}
	return list
}

func (got report) failed() (list []string) {
	for _, failure := range got.Errors {
		list = append(list, failure.Path)
	}
	return list
}
