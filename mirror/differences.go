package mirror

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// differences collects what Verify found.
type differences struct {
	mu      sync.Mutex
	changes []Change
}

func (d *differences) add(c Change) {
	if c.Outcome == Unchanged {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.changes = append(d.changes, Change{Path: c.Path, Outcome: c.Outcome})
}

// sorted leaves out the directories whose content already tells of them.
func (d *differences) sorted() (kept []Change) {
	slices.SortFunc(d.changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	for i, c := range d.changes {
		if !strings.HasSuffix(c.Path, "/") || i+1 == len(d.changes) || !strings.HasPrefix(d.changes[i+1].Path, c.Path) {
			kept = append(kept, c)
		}
	}
	return kept
}
