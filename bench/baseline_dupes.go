package main

import (
	"bufio"
	"crypto/md5"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

// These are the classic ways to find duplicates in Go. Each takes the MD5 of
// every file, and they differ only in how they spread the work.

// md5Index collects paths by digest, and the first error.
type md5Index struct {
	mu    sync.Mutex
	paths map[[md5.Size]byte][]string
	err   error
}

func (x *md5Index) fail(err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.err == nil {
		x.err = err
	}
}

func (x *md5Index) add(path string) {
	file, err := os.Open(path)
	if err != nil {
		x.fail(err)
		return
	}
	defer file.Close()
	hasher := md5.New()
	if n, err := io.Copy(hasher, file); err != nil || n == 0 {
		x.fail(err)
		return
	}
	sum := [md5.Size]byte(hasher.Sum(nil))
	x.mu.Lock()
	defer x.mu.Unlock()
	x.paths[sum] = append(x.paths[sum], path)
}

// md5Baseline prints, as fdupes does, what search adds to an index.
func md5Baseline(search func(x *md5Index, root string)) func([]string) error {
	return func(args []string) error {
		x := &md5Index{paths: map[[md5.Size]byte][]string{}}
		if search(x, args[0]); x.err != nil {
			return x.err
		}
		out := bufio.NewWriter(os.Stdout)
		for _, paths := range x.paths {
			if len(paths) > 1 {
				for _, path := range paths {
					fmt.Fprintln(out, path)
				}
				fmt.Fprintln(out)
			}
		}
		return out.Flush()
	}
}

func (x *md5Index) walk(root string, visit func(path string)) {
	x.fail(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			visit(path)
		}
		return err
	}))
}

// walkInParallel starts a goroutine for each directory, which reads it within limit.
func (x *md5Index) walkInParallel(group *sync.WaitGroup, limit chan struct{}, dir string, visit func(path string)) {
	group.Go(func() {
		limit <- struct{}{}
		entries, err := os.ReadDir(dir)
		<-limit
		x.fail(err)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
				x.walkInParallel(group, limit, path, visit)
			} else if entry.Type().IsRegular() {
				visit(path)
			}
		}
	})
}

func md5Workers() int { return 2 * runtime.GOMAXPROCS(0) }

// pool hashes what feed sends, on a fixed number of goroutines.
func (x *md5Index) pool(feed func(send func(path string))) {
	paths := make(chan string, md5Workers())
	var workers sync.WaitGroup
	for range md5Workers() {
		workers.Go(func() {
			for path := range paths {
				x.add(path)
			}
		})
	}
	feed(func(path string) { paths <- path })
	close(paths)
	workers.Wait()
}

func md5Sequential(x *md5Index, root string) { x.walk(root, x.add) }

func md5PoolOneWalker(x *md5Index, root string) {
	x.pool(func(send func(string)) { x.walk(root, send) })
}

func md5PoolParallelWalk(x *md5Index, root string) {
	x.pool(func(send func(string)) {
		var walkers sync.WaitGroup
		x.walkInParallel(&walkers, make(chan struct{}, md5Workers()), root, send)
		walkers.Wait()
	})
}

func md5GoroutinePerFile(x *md5Index, root string) {
	var all sync.WaitGroup
	limit := make(chan struct{}, md5Workers())
	x.walkInParallel(&all, limit, root, func(path string) {
		all.Go(func() {
			limit <- struct{}{}
			defer func() { <-limit }()
			x.add(path)
		})
	})
	all.Wait()
}
