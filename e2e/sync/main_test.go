// Package sync_test checks sync, copy and verify from outside, through the binary.
package sync_test

import (
	"flag"
	"runtime"
	"strconv"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

func TestMain(m *testing.M) {
	// Many tests mostly wait, on a backoff, a timeout or a server's start.
	if err := flag.Set("test.parallel", strconv.Itoa(max(12, runtime.NumCPU()))); err != nil {
		panic(err)
	}
	testkit.Main(m)
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testkit.Scripts(t, "testdata")
}
