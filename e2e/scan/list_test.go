//go:build linux

package scan_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/treehaul/treehaul/internal/testkit"
)

var awkwardNames = []string{"=1+1", "a,b \"c\"", "back\\slash", "esc\x1b[2J", "latin\xe9", "new\nline", "tab\there", "日本"}

func TestListKeepsNamesInEveryFormat(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	mtime := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	for _, name := range awkwardNames {
		testkit.Write(t, c.Dir, testkit.Tree{name: "12345"})
		testkit.Must(t, os.Chtimes(c.Path(name), mtime, mtime))
	}
	owner := strings.TrimSpace(output(t, c, "stat", "-c%U", "."))
	list := func(args ...string) string {
		return c.Run(append([]string{"scan", "--list", "--min-size", "1"}, args...)...).Expect(0).Stdout
	}
	want := func(format string, got, names []string) {
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
			t.Errorf("%s: %q, want %q", format, got, names)
		}
	}

	want("nul", strings.Split(strings.TrimSuffix(list("-0"), "\x00"), "\x00"), awkwardNames)

	var paths []string
	for line := range strings.Lines(list("--json")) {
		var e struct {
			testkit.PathError
			Type, Mode, Owner string
			Size              int
			Mtime             time.Time
		}
		testkit.Must(t, json.Unmarshal([]byte(line), &e))
		if e.Type != "file" || e.Mode != "0644" || e.Owner != owner || e.Size != 5 || !e.Mtime.Equal(mtime) {
			t.Errorf("jsonl: %s", line)
		}
		if e.PathBase64 != nil {
			e.Path = string(e.PathBase64)
		}
		paths = append(paths, e.Path)
	}
	want("jsonl", paths, awkwardNames)

	records, err := csv.NewReader(strings.NewReader(list("--format", "csv"))).ReadAll()
	testkit.Must(t, err)
	paths = nil
	for _, record := range records {
		paths = append(paths, record[0])
	}
	want("csv", paths, []string{"path", "./=1+1", "a,b \"c\"", "back\\slash", "esc\x1b[2J", `latin\xe9`, "new\nline", "tab\there", "日本"})

	lines := list()
	if strings.Count(lines, "\n") != len(awkwardNames) || !strings.Contains(lines, "file\t5\t0644\t2020-02-03T04:05:06Z\t"+owner+"\tnew\\x0aline\n") {
		t.Errorf("lines: %s", lines)
	}
	if text := c.Run("scan", "--top", "9", "--by", "ext").Expect(0).Stdout; strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
		t.Errorf("control characters in %q", text)
	}
}

// manyNames makes a listing that no pipe can hold.
func manyNames(t *testing.T, c *testkit.CLI) {
	tree := testkit.Tree{}
	for i := range 1500 {
		tree[fmt.Sprint("tree/", i%30, sized(200), "/", sized(200), i)] = ""
	}
	testkit.Write(t, c.Dir, tree)
}

func TestListEndsWhenItsReaderDoes(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	manyNames(t, c)
	c.Wrapper = []string{"sh", "-c", `"$@" | head -1`, "sh"}
	if r := c.Run("scan", "--list", "tree").Expect(0); r.Stderr != "" || strings.Count(r.Stdout, "\n") != 1 {
		t.Error(r)
	}
	c.Wrapper = []string{"sh", "-c", `"$@" >/dev/full`, "sh"}
	if r := c.Run("scan", "--list", "--html", "page.html", "tree").Expect(1); strings.Count(r.Stderr, "no space left") != 1 {
		t.Error(r)
	}
	if _, err := os.Stat(c.Path("page.html")); err == nil {
		t.Error("a scan that was cut short left a page")
	}
}

func TestSnapshotOnAFullDiskKeepsTheOldOne(t *testing.T) {
	t.Parallel()
	c := testkit.New(t)
	testkit.Write(t, c.Dir, testkit.Tree{"tree/f": ""})
	testkit.MountTmpfs(t, c.Path("small"), 4096)
	c.Run("scan", "--save", "small/snap", "tree").Expect(0)
	before := testkit.Read(t, c.Path("small"))
	if r := c.Run("scan", "--save", "small/snap", "tree").Expect(1); !strings.Contains(r.Stderr, "small/snap") {
		t.Error(r)
	}
	testkit.Read(t, c.Path("small")).Expect(t, before)
}
