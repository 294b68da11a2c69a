package mirror

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/treehaul/treehaul/internal/bucket"
	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/localfs"
	"github.com/treehaul/treehaul/internal/show"
)

func (r *run) refuseDeletions(p *plan, roots []*pair) error {
	if r.opts.Delete && !r.opts.Force {
		for _, root := range roots {
			if looksUnmounted(root.from.dir) {
				return fault.Refusef("%s is empty (is it mounted?), so --delete would empty the destination; add --force if that is meant", root.src.Path(""))
			}
		}
	}
	if limit := r.opts.MaxDelete; limit != nil {
		if n := len(pick(p.doomed, isFile)) + len(pick(p.obstacles, isFile)); n > *limit {
			return fault.Refusef("this would delete %s, more than --max-delete %d; --dry-run without it lists them", show.Count(int64(n), "file", "files"), *limit)
		}
	}
	return nil
}

// looksUnmounted reports whether a source's root holds nothing worth a sync.
func looksUnmounted(f *folder) bool {
	for name := range f.hidden {
		// A download hides the ignore file whether or not the prefix has one.
		if name != filter.IgnoreFile {
			return false
		}
	}
	// A fresh ext4 volume is as empty as a bare mount point.
	return len(f.nodes) == 0 && f.err == nil && !f.sealed || len(f.nodes) == 1 && f.nodes[0].name == "lost+found" && f.nodes[0].dir != nil
}

// mayDelete allows deletion only after a run without a fault.
func (r *run) mayDelete(ctx context.Context, late []*step) bool {
	if r.errors.Len() == 0 {
		return true
	}
	r.note("nothing is deleted, because of the errors")
	for _, s := range late {
		_ = r.fail(ctx, s, atTarget(errors.New("a directory is still in its place")))
	}
	return false
}

// recheckSource makes sure that a source directory still lacks what is about
// to be deleted: its disk may have gone since it was listed.
func (r *run) recheckSource(ctx context.Context, doomed []step) error {
	topmost := pick(doomed, func(s *step) bool { return s.dir.from != nil && !bucket.IsURL(s.dir.src.Base) })
	return r.eachStep(ctx, budget.Disk, topmost, func(ctx context.Context, w *worker, s *step) error {
		dir, err := w.src.At(s.dir.src)
		if err == nil {
			err = stillLacks(dir, s)
		}
		if err != nil {
			return r.fail(ctx, s, fmt.Errorf("the source changed since it was listed: %w", err))
		}
		return nil
	})
}

func stillLacks(dir *localfs.Dir, s *step) error {
	self, err := dir.Stat(".")
	if err != nil {
		return err
	}
	if self.Dev != s.dir.from.info.Dev {
		return errors.New("it is another file system now")
	}
	if s.dir.from.dir.find(s.name()) != nil {
		return nil // it has an entry of another kind, as planned
	}
	if _, err := dir.Stat(s.name()); err != nil {
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return nil
		}
		return localfs.IgnoreMissing(err)
	}
	if spelled, err := dir.Spells(s.name()); err != nil || !spelled {
		return err
	}
	return errors.New("it has this entry now")
}
