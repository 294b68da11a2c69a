package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"strings"
	"sync"

	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// A check compares a result with its source. Each contender is held to what it promises.
type check func(want, got string) error

// sameTree is for copies that keep everything.
func sameTree(want, got string) error {
	return compare(want, got, trees.Data|trees.Modes|trees.FileTimes|trees.OtherTimes, nil)
}

// sameFiles leaves out the modes and times of directories, of which a bucket has no record.
func sameFiles(want, got string) error {
	return compare(want, got, trees.Data|trees.Modes|trees.FileTimes, func(s trees.Snapshot) {
		for name, entry := range s {
			if entry.Mode.IsDir() {
				s[name] = trees.Entry{Mode: entry.Mode.Type()}
			}
		}
	})
}

// sameContent compares regular files' names and bytes, and nothing else.
func sameContent(want, got string) error {
	return compare(want, got, trees.Data, func(s trees.Snapshot) {
		maps.DeleteFunc(s, func(name string, entry trees.Entry) bool {
			return !entry.Mode.IsRegular() || isBookkeeping(name)
		})
	})
}

// isBookkeeping reports whether a key is treehaul's own rather than a file's.
func isBookkeeping(key string) bool { return strings.Contains("/"+key, "/.treehaul/") }

func compare(wantDir, gotDir string, aspects trees.Aspects, narrow func(trees.Snapshot)) error {
	var want, got trees.Snapshot
	var wantErr, gotErr error
	var both sync.WaitGroup
	both.Go(func() { want, wantErr = trees.Take(wantDir, aspects) })
	both.Go(func() { got, gotErr = trees.Take(gotDir, aspects) })
	both.Wait()
	if err := errors.Join(wantErr, gotErr); err != nil {
		return err
	}
	if narrow != nil {
		narrow(want)
		narrow(got)
	}
	if lines := want.Diff(got); len(lines) > 0 {
		return fmt.Errorf("%s differs from %s at %d paths:\n%s", gotDir, wantDir, len(lines), strings.Join(lines[:min(len(lines), 5)], "\n"))
	}
	return nil
}

// fingerprint changes when any file under root is written, replaced, added or removed. It reads none.
func fingerprint(ctx context.Context, root string) (uint64, error) {
	sum := fnv.New64a()
	err := eachFile(ctx, root, func(path string) error {
		stamp, err := changeStamp(path)
		fmt.Fprintln(sum, path, stamp)
		return err
	})
	return sum.Sum64(), err
}
