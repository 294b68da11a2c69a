package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/charlievieth/fastwalk"

	"github.com/treehaul/treehaul/walk"
)

type walkFunc func(root string, fn fs.WalkDirFunc) error

// totalsBy makes a baseline that stats every entry, and prints the number and length of the files.
func totalsBy(walkTree walkFunc) func(args []string) error {
	return func(args []string) error {
		var files, bytes atomic.Int64
		err := walkTree(args[0], func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			if err == nil && info.Mode().IsRegular() {
				files.Add(1)
				bytes.Add(info.Size())
			}
			return err
		})
		fmt.Println(files.Load(), bytes.Load())
		return err
	}
}

func ownWalkDir(root string, fn fs.WalkDirFunc) error {
	return walk.WalkDir(context.Background(), root, walk.Options{}, fn)
}

func fastWalk(root string, fn fs.WalkDirFunc) error { return fastwalk.Walk(nil, root, fn) }

// semaphoreWalk is the usual first try: a goroutine for each directory, behind a semaphore.
func semaphoreWalk(root string, fn fs.WalkDirFunc) error {
	slots := make(chan struct{}, 4*runtime.GOMAXPROCS(0))
	var group sync.WaitGroup
	var failure atomic.Pointer[error]
	var visit func(dir string)
	visit = func(dir string) {
		slots <- struct{}{}
		defer func() { <-slots }()
		entries, err := os.ReadDir(dir)
		for i := 0; i < len(entries) && err == nil; i++ {
			path := filepath.Join(dir, entries[i].Name())
			if err = fn(path, entries[i], nil); entries[i].IsDir() {
				group.Go(func() { visit(path) })
			}
		}
		if err != nil {
			failure.Store(&err)
		}
	}
	visit(root)
	group.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
