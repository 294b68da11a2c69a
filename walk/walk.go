// Package walk visits every entry of a directory tree, in parallel.
//
// It handles any depth and path length, and directories of millions of
// entries, with a fixed number of goroutines and descriptors.
package walk

import (
	"context"
	"io/fs"
	"strings"
	"time"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/localfs"
	"github.com/treehaul/treehaul/internal/walker"
)

// Filter selects entries by patterns in gitignore's syntax, relative to the
// root. The zero value takes everything.
type Filter struct {
	// Include, unless empty, limits the files to those that match one of its
	// patterns or lie below a directory that does.
	Include []string
	// Exclude works like the lines of a .gitignore: the last match decides,
	// "!pattern" takes an entry after all, and an excluded directory is not
	// entered. It overrides Include.
	Exclude []string
}

// Options adjust a walk. The zero value works.
type Options struct {
	// Workers is the number of directories read at once; zero picks it.
	Workers int
	// Filter leaves entries out.
	Filter Filter
	// OneFileSystem reports mount points but does not enter them.
	OneFileSystem bool
	// Follow takes a symlink for what it leads to, and enters each directory
	// once. A link stays a link if it leads nowhere, or to a directory that the
	// walk reaches by another path.
	Follow bool
	// OnError gets each entry that could not be read, perhaps from several
	// goroutines at once. Returning nil carries on. Without OnError, the first
	// such error ends the walk. An entry that vanishes is no error.
	OnError func(*fs.PathError) error
}

func (o *Options) forWalker(root string) (walker.Options, error) {
	rules, err := filter.Rules(o.Filter).Compile()
	return walker.Options{
		Workers: budget.New(o.Workers, 0).Suit(localfs.StorageOf(root)).Workers(budget.Listing),
		Filter:  rules, OneFileSystem: o.OneFileSystem, Follow: o.Follow,
	}, err
}

// Entry is a file, directory or other entry, as lstat saw it.
type Entry struct {
	dir   localfs.Place
	entry localfs.Entry
}

// Path is the root's path joined with the entry's below it.
func (e Entry) Path() string { return e.dir.Path(e.entry.Name) }

// Walk calls fn for every entry below the directory root, from several
// goroutines at once and in no fixed order, except that a directory comes
// before its content. Symlinks below root are followed only with Follow.
//
// Returning fs.SkipDir for a directory skips its content; fs.SkipAll ends the
// walk with no error; any other error ends it and is returned.
func Walk(ctx context.Context, root string, opts Options, fn func(Entry) error) error {
	settings, err := opts.forWalker(root)
	if err != nil {
		return err
	}
	type none = struct{}
	err = walker.Walk(ctx, []walker.Root[none]{{Path: root}}, settings, walker.Visitor[none]{
		Batch: func(b *walker.Batch[none]) error {
			for i := range b.Entries {
				e := &b.Entries[i]
				err := fn(Entry{b.Dir.Place, localfs.Entry{Name: strings.Clone(e.Name), Info: e.Info}})
				if err == nil && e.Mode.IsDir() {
					b.Descend(e, none{})
				} else if err != nil && err != fs.SkipDir { //nolint:errorlint // As in package fs.
					return err
				}
			}
			return nil
		},
		Error: func(dir *walker.Dir[none], name string, err error) error {
			failure := &fs.PathError{Op: "read", Path: dir.Place.Path(name), Err: err}
			if opts.OnError == nil {
				return failure
			}
			return opts.OnError(failure)
		},
	})
	if err == fs.SkipAll { //nolint:errorlint // As in package fs.
		return nil
	}
	return err
}

// Name is the last element of the entry's path.
func (e Entry) Name() string { return e.entry.Name }

// Size is a regular file's length in bytes.
func (e Entry) Size() int64 { return e.entry.Size }

// Mode is the entry's type and permissions.
func (e Entry) Mode() fs.FileMode { return e.entry.Mode }

// ModTime is the time of last modification.
func (e Entry) ModTime() time.Time { return e.entry.ModTime() }

// IsDir reports whether the entry is a directory.
func (e Entry) IsDir() bool { return e.entry.Mode.IsDir() }
