// Package walk visits every entry of a directory tree, in parallel.
//
// It handles any depth and path length with a fixed number of goroutines and
// descriptors. To get every entry with its size, mode and mtime, see package scan.
package walk

import (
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
}

func (o *Options) forWalker(root string) (walker.Options, error) {
	rules, err := filter.Rules(o.Filter).Compile()
	return walker.Options{
		Workers: budget.New(o.Workers, 0).Suit(localfs.StorageOf(root)).Workers(budget.Listing),
		Filter:  rules, OneFileSystem: o.OneFileSystem, Follow: o.Follow,
	}, err
}
