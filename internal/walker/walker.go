// Package walker reads directory trees on a fixed number of workers. It hands
// over entries a batch at a time, with state per directory and no allocation
// per entry; package walk is its public face.
package walker

import (
	"context"
	"sync/atomic"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/localfs"
)

// Options say what a walk reads.
type Options struct {
	Workers int
	Filter  *filter.Filter
	// OneFileSystem keeps the walk out of directories on another device than their root.
	OneFileSystem bool
	// TypesOnly spares the stat: only names and type bits are certain to be filled.
	TypesOnly bool
	// MayHang is for a program that must outlive a mount that stops answering
	// below a root. It costs about a tenth of the speed.
	MayHang bool
}

// Root is where a walk starts, with the visitor's state for that directory.
type Root[S any] struct {
	Path  string
	State S
}

// Dir is a directory that is being walked.
type Dir[S any] struct {
	Parent  *Dir[S] // nil for a root
	Place   localfs.Place
	Depth   int
	Verdict filter.Verdict
	State   S

	dev     uint64
	local   bool         // on the root's volume, and that is a local one
	pending atomic.Int32 // batches and subdirectories not yet finished
}

// Visitor receives a walk. Its functions are called from several goroutines;
// an error from one of them ends the walk and is returned.
type Visitor[S any] struct {
	// Batch gets some of a directory's entries. A directory of thousands comes
	// in several batches, which may run at once; an empty one may have none.
	Batch func(*Batch[S]) error
	// Leave, if set, is called once everything below dir has been visited.
	Leave func(worker int, dir *Dir[S]) error
	// Error gets a failure to stat name or, for "", to read dir. An entry that
	// vanished is no failure.
	Error func(dir *Dir[S], name string, err error) error
}

// Batch is valid only during the call that receives it, and so are the names
// in it: clone those that are kept.
type Batch[S any] struct {
	Worker  int // below Options.Workers
	Dir     *Dir[S]
	Handle  *localfs.Dir
	Entries []localfs.Entry
	// Excluded are the entries that the filter left out, with only their type.
	Excluded []localfs.Entry

	opts  *Options
	found []task[S]
}

// Descend queues the subdirectory e, one of Entries. It returns nil, and does
// nothing, where OneFileSystem bars the way.
func (b *Batch[S]) Descend(e *localfs.Entry, state S) *Dir[S] {
	parent := b.Dir
	if b.opts.OneFileSystem && e.Dev != parent.dev {
		return nil
	}
	dir := &Dir[S]{
		Parent: parent, Place: localfs.Place{Base: parent.Place.Base, Rel: ownedJoin(parent.Place.Rel, e.Name)},
		Depth: parent.Depth + 1, State: state,
		dev: parent.dev, local: parent.local && e.Dev == parent.dev,
	}
	if parent.Verdict != filter.Taken || b.opts.Filter.Root() != filter.Taken {
		dir.Verdict = b.opts.Filter.Decide(dir.Place.Rel, true, parent.Verdict)
	}
	dir.pending.Store(1)
	parent.pending.Add(1)
	b.found = append(b.found, task[S]{dir: dir})
	return dir
}

// Walk visits the directories roots and all that the visitor descends into, in
// no fixed order. Nothing outlives the call.
func Walk[S any](ctx context.Context, roots []Root[S], opts Options, visitor Visitor[S]) error {
	opts.Workers = max(opts.Workers, 1)
	tasks := newStack[S](opts.Workers)
	for i := len(roots) - 1; i >= 0; i-- {
		dir := &Dir[S]{Place: localfs.Place{Base: roots[i].Path}, Verdict: opts.Filter.Root(), State: roots[i].State}
		dir.pending.Store(1)
		tasks.push(task[S]{dir: dir})
	}
	defer tasks.drain()
	return budget.Each(ctx, opts.Workers, opts.Workers, func(ctx context.Context, _, number int) error {
		w := worker[S]{tasks: tasks, visitor: &visitor, batch: Batch[S]{Worker: number, opts: &opts}}
		defer w.base.Close()
		return w.run(ctx)
	})
}
