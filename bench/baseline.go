package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// baselines are designs to compare with that are no program of their own. Each
// runs in a child process, so that it is measured exactly as a peer is.
var baselines = map[string]func(args []string) error{
	"upload-one-at-a-time":   uploadOneAtATime,
	"bare-calls":             bareCalls,
	"walk-each-root":         walkEachRoot,
	"md5-sequential":         md5Baseline(md5Sequential),
	"md5-pool-one-walker":    md5Baseline(md5PoolOneWalker),
	"md5-pool-parallel-walk": md5Baseline(md5PoolParallelWalk),
	"md5-goroutine-per-file": md5Baseline(md5GoroutinePerFile),
	"filepath.WalkDir":       totalsBy(filepath.WalkDir),
	"walk.WalkDir":           totalsBy(ownWalkDir),
	"fastwalk":               totalsBy(fastWalk),
	"semaphore-walk":         totalsBy(semaphoreWalk),
}

const baselineArg = "-run-baseline"

// baseline returns the command that runs one of baselines.
func baseline(name string, args ...string) command {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return program(append([]string{self, baselineArg, name}, args...)...)
}

// runBaselineIfAsked does not return in a process that baseline started.
func runBaselineIfAsked() {
	if len(os.Args) < 3 || os.Args[1] != baselineArg {
		return
	}
	err := fmt.Errorf("no baseline is called %q", os.Args[2])
	if run := baselines[os.Args[2]]; run != nil {
		err = run(os.Args[3:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
