package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An env is a place to work: a case has one, and so has each of its trials.
type env struct {
	ctx context.Context
	dir string // empty at first, and deleted at the end

	opts     *options
	log      io.Writer
	trials   int
	servers  map[string]bool // programs whose versions the report should give
	cleanups []func() error
}

// A trial is one run of one contender.
type trial struct {
	env
	of     *caseResult
	sample sample
}

type usage struct {
	wall, cpu time.Duration
	peak      int64 // resident bytes of the largest process
	fromDisk  int64 // bytes that the page cache did not have
}

type sample struct {
	wall, cpu time.Duration
	counts    map[*metric]int64
}

// A command is a program to run. It sees none of the user's settings or
// credentials, and its home, with all its caches, is in the env that runs it.
type command struct {
	args      []string
	env       []string // NAME=VALUE; overrides the defaults
	openFiles int      // the hard and soft descriptor limit, if not 0
}

func program(args ...string) command { return command{args: args} }

// on returns c with more arguments.
func (c command) on(args ...string) command {
	c.args = slices.Concat(c.args, args)
	return c
}

// with returns c with more variables.
func (c command) with(env ...string) command {
	c.env = slices.Concat(c.env, env)
	return c
}

func (e *env) treehaul(args ...string) command {
	return program(append([]string{e.opts.treehaul}, args...)...)
}

// join names a path in the env's directory.
func (e *env) join(name string) string { return filepath.Join(e.dir, name) }

// cleanup has f called when the env ends, last added first.
func (e *env) cleanup(f func() error) { e.cleanups = append(e.cleanups, f) }

func (e *env) close() error {
	var err error
	for _, f := range slices.Backward(e.cleanups) {
		err = errors.Join(err, f())
	}
	return err
}

func (e *env) logf(format string, args ...any) { fmt.Fprintf(e.log, format+"\n", args...) }

// prepare runs c off the clock.
func (e *env) prepare(c command) error {
	_, err := e.run(e.ctx, c)
	return err
}

// forgetCaches makes the next command find the empty home of a fresh machine.
func (e *env) forgetCaches() error { return removeTree(e.join("home")) }

// sharedHome is the variable that gives a trial's command the caches of e.
func (e *env) sharedHome() string { return "HOME=" + e.join("home") }

// output returns what the last command printed.
func (e *env) output() ([]byte, error) { return os.ReadFile(e.join("stdout")) }

// measure runs c on the clock.
func (t *trial) measure(c command) error {
	if c.args[0] == t.opts.treehaul {
		c.args = slices.Concat(strings.Fields(t.opts.wrap), c.args, strings.Fields(t.opts.flags))
	}
	c.openFiles = t.of.openFiles
	settle()
	if t.of.cold || t.opts.cold {
		if err := dropCaches(); err != nil {
			return err
		}
	}
	// What a copy of the data takes, with whole pages, inodes and directory entries.
	touchMemory(t.of.input.bytes*9/8 + t.of.input.files*6*kB)
	used, err := t.run(t.ctx, c)
	t.sample.wall, t.sample.cpu = used.wall, used.cpu
	t.record(peakMemory, used.peak)
	// A warm run that went to the disk for much of its data was not warm, and the report should show it.
	if used.fromDisk > mB+t.of.input.bytes/100 {
		t.record(readFromDisk, used.fromDisk)
	}
	return err
}

// record adds a count to the trial's row, where a limit can refer to it.
func (t *trial) record(m *metric, n int64) { t.sample.counts[m] = n }

// run kills c when ctx is done.
func (e *env) run(ctx context.Context, c command) (usage, error) {
	if e.opts.verbose {
		e.logf("  $ %s", strings.Join(slices.Concat(c.env, c.args), " "))
	}
	if err := os.MkdirAll(e.join("home"), 0o755); err != nil {
		return usage{}, err
	}
	c.env = slices.Concat([]string{e.sharedHome(), "LC_ALL=C.UTF-8", "AWS_EC2_METADATA_DISABLED=true"}, inherited(), c.env)

	// Files, because a pipe would have the runner compete with what it measures.
	stdout, err := os.Create(e.join("stdout"))
	if err != nil {
		return usage{}, err
	}
	defer stdout.Close()
	stderr, err := os.Create(e.join("stderr"))
	if err != nil {
		return usage{}, err
	}
	defer stderr.Close()

	used, err := execute(ctx, c, stdout, stderr)
	if err != nil {
		said, _ := os.ReadFile(stderr.Name())
		said = said[max(0, len(said)-1000):]
		return used, fmt.Errorf("%s: %w: %s", strings.Join(c.args, " "), err, strings.TrimSpace(string(said)))
	}
	return used, nil
}

// inherited returns the few variables that commands get from the user.
func inherited() []string {
	var env []string
	for _, name := range []string{"PATH", "GODEBUG", "GOGC", "GOMAXPROCS"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
