package scan

import (
	"cmp"
	"slices"
)

// largest keeps the first of what it is offered, in the given order.
type largest[T any] struct {
	limit int // negative for none
	order func(a, b T) int
	items []T
	full  bool // items begins with limit sorted ones
}

// least returns an item that any newcomer has to beat, once there is one.
func (l *largest[T]) least() (item T, full bool) {
	if l.full {
		item = l.items[l.limit-1]
	}
	return item, l.full
}

func (l *largest[T]) offer(item T) {
	if least, full := l.least(); l.limit == 0 || full && l.order(item, least) > 0 {
		return
	}
	if l.items = append(l.items, item); l.limit > 0 && len(l.items)/2 >= l.limit {
		l.items, l.full = first(l.items, l.limit, l.order), true
	}
}

// first sorts items, which may repeat, and cuts them to limit.
func first[T any](items []T, limit int, order func(a, b T) int) []T {
	slices.SortFunc(items, order)
	items = slices.CompactFunc(items, func(a, b T) bool { return order(a, b) == 0 })
	if limit >= 0 && len(items) > limit {
		return slices.Delete(items, limit, len(items))
	}
	return items
}

// orderDirs puts a directory before its subdirectories, so the largest form a tree.
func (r *run) orderDirs(a, b *node) int {
	if order := cmp.Compare(r.size(b.Bytes, b.DiskBytes), r.size(a.Bytes, a.DiskBytes)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.rank, b.rank), cmp.Compare(a.path, b.path))
}

func (r *run) orderFiles(a, b Entry) int {
	return cmp.Or(cmp.Compare(r.size(b.Size, b.DiskBytes), r.size(a.Size, a.DiskBytes)), cmp.Compare(a.Path, b.Path))
}

// shows reports whether dir, which is no root, may be in Result.Tree.
func (r *run) shows(dir *node) bool {
	return r.opts.TopDirs != 0 && (r.opts.Depth <= 0 || dir.depth <= r.opts.Depth) &&
		(r.opts.TopDirs < 0 || r.size(dir.Bytes, dir.DiskBytes) > 0)
}

func (r *run) tree(tallies []*tally) []Dir {
	candidates := r.linkedDirs
	for _, t := range tallies {
		candidates = append(candidates, t.dirs.items...)
	}
	below := map[*node][]*node{}
	for _, dir := range first(candidates, r.opts.TopDirs, r.orderDirs) {
		below[dir.parent] = append(below[dir.parent], dir)
	}
	for _, root := range r.roots {
		if root.Totals != (Totals{}) {
			below[nil] = append(below[nil], &root.node)
		}
	}
	slices.SortFunc(below[nil], r.orderDirs)
	var tree []Dir
	var list func(parent *node)
	list = func(parent *node) {
		for _, dir := range below[parent] {
			tree = append(tree, Dir{dir.path, dir.depth, dir.Totals})
			list(dir)
		}
	}
	list(nil)
	return tree
}

func (r *run) largestFiles(tallies []*tally) []Entry {
	var files []Entry
	for _, t := range tallies {
		files = append(files, t.files.items...)
	}
	return first(files, r.opts.TopFiles, r.orderFiles)
}
