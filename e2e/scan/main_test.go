//go:build linux

// Package scan_test drives scan and tune through the binary.
package scan_test

import (
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestScripts(t *testing.T) { testkit.Scripts(t, "testdata") }

type totals struct {
	Files, Dirs, Symlinks, Others, Bytes int64
	DiskBytes                            int64 `json:"disk_bytes"`
}

type change struct {
	Path, Type, Change string
	Bytes              int64
}

type report struct {
	totals
	Partial bool
	Tree    []struct {
		Path string
		totals
	}
	Growth struct{ Changes []change }
	Errors []testkit.PathError
}

func scanJSON(c *testkit.CLI, status int, args ...string) report {
	return testkit.JSON[report](c.Run(append([]string{"scan", "--json"}, args...)...).Expect(status))
}

func sized(n int) string { return strings.Repeat("x", n) }
