package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// dataHome is the only directory that the benchmark writes to or deletes.
const dataHome = "treehaul-bench"

// A dataset is a tree that cases read and never change. Generated ones are
// kept between runs under their name, so a changed generator needs a new name.
type dataset struct {
	name     string
	write    func(ctx context.Context, dir string, scale float64) error
	existing func(scale float64) string // instead of write, for a tree that the machine has
}

// path returns where one of the case's datasets is.
func (e *env) path(d dataset) string {
	if d.existing != nil {
		return d.existing(e.opts.scale)
	}
	return filepath.Join(e.opts.dataDir, fmt.Sprintf("%s-x%g", d.name, e.opts.scale))
}

func (e *env) generate(d dataset) error {
	dir := e.path(d)
	if _, err := os.Stat(dir); err == nil || d.write == nil {
		return err
	}
	e.logf("generating %s", dir)
	partial := dir + ".partial"
	if err := removeTree(partial); err != nil {
		return err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return err
	}
	if err := d.write(e.ctx, partial, e.opts.scale); err != nil {
		return err
	}
	settle()
	return os.Rename(partial, dir)
}

// stage returns a copy of d that may be changed, on the env's own file system.
func (e *env) stage(d dataset) (string, error) {
	dir := e.join("source")
	return dir, e.prepare(program("cp", "-a", "--reflink=never", e.path(d), dir))
}

// eachFile visits the regular files under root.
func eachFile(ctx context.Context, root string, visit func(path string) error) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(path)
	})
}

type treeSize struct{ files, bytes int64 }

// readTree brings a tree into the page cache, and says how big it is.
func readTree(ctx context.Context, root string) (size treeSize, err error) {
	err = eachFile(ctx, root, func(path string) error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		n, err := io.Copy(io.Discard, f)
		size.files++
		size.bytes += n
		return err
	})
	return size, err
}

// removeTree is os.RemoveAll for copies of read-only directories too.
func removeTree(root string) error {
	err := os.RemoveAll(root)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o700)
	})
	return errors.Join(err, os.RemoveAll(root))
}
