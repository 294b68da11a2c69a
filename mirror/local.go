package mirror

import (
	"context"
	"os"
	"strconv"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/digest"
	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/localfs"
	"github.com/treehaul/treehaul/internal/walker"
)

// localRoute copies from directories to directories. Its cache holds one kind
// of fact: that a file equals its copy, metadata included.
type localRoute struct {
	localTarget
	cache *digest.Cache
	// bare means that the destination keeps no modes, owners or hard links.
	bare   bool
	owners owners
}

// copyLocal lists and syncs roots.
func (r *run) copyLocal(ctx context.Context, rules filter.Rules, roots ...*pair) error {
	if len(roots) == 0 {
		return nil
	}
	via := &localRoute{localTarget: localTarget{run: r}, owners: currentOwners()}
	// What a copy can keep depends on who makes it.
	scope := []string{"copies", strconv.Itoa(os.Geteuid())}
	for _, root := range roots {
		scope = append(scope, digest.Canonical(root.src.Base), digest.Canonical(root.dst.Path(root.rename)))
	}
	err := budget.All(ctx, func(context.Context) error {
		via.cache = digest.OpenCache(r.opts.CacheDir, r.opts.Rehash, scope...)
		return nil
	}, func(ctx context.Context) error { return r.listBoth(ctx, rules, roots) })
	if err != nil {
		return err
	}
	via.bare = isBare(roots[0].dst.Base)
	d := r.newDiffer()
	d.alias, d.keepsFiles = r.aliasFinder(ctx), r.wholePaths
	for _, root := range roots {
		if root.linkInWay != nil {
			d.obstacles = append(d.obstacles, *root.linkInWay)
		}
	}
	err = r.execute(ctx, via, d, roots...)
	via.cache.Save(err == nil && !r.opts.Quick && !r.opts.DryRun)
	return err
}

// listBoth lists the sources, then as much of the destinations as matters.
func (r *run) listBoth(ctx context.Context, rules filter.Rules, roots []*pair) error {
	var sources []walker.Root[listing]
	var trees []*pair
	for _, root := range roots {
		if root.borrowed {
			root.from.dir.sort()
			root.to.dir.sort()
			continue
		}
		source := locate(root.src.Base)
		if root.linkInWay == nil {
			if err := refuseOverlap(source, locate(root.dst.Base)); err != nil {
				return err
			}
		}
		if r.opts.BackupDir != "" {
			if err := refuseOverlap(source, locate(r.opts.BackupDir)); err != nil {
				return err
			}
		}
		sources, trees = append(sources, walker.Root[listing]{Path: root.src.Base, State: listing{into: root.from.dir}}), append(trees, root)
	}
	compiled, err := rules.Compile()
	if err != nil {
		return err
	}
	if err := r.listLocal(ctx, sources, compiled); err != nil {
		return err
	}
	for _, root := range trees {
		guide := root.from.dir
		if r.opts.Delete {
			guide = nil
		}
		if err := r.listTarget(ctx, root, rules, guide); err != nil {
			return err
		}
		if root.linkInWay == nil {
			if err := refuseSharedDirs(root, locate(root.dst.Base)); err != nil {
				return err
			}
		}
	}
	return nil
}

// isBare looks at the file system that path is on, or will be on.
func isBare(path string) bool {
	l := locate(path)
	dir, err := localfs.OpenBase(l.resolved[:len(l.resolved)-len(l.rest)])
	if err != nil {
		return false
	}
	defer dir.Close()
	return dir.Volume().Bare
}

func (l *localRoute) load() budget.Load { return budget.Disk }

func (l *localRoute) identify(ctx context.Context, p *plan) error {
	if l.verifying || l.bare {
		// Hard links are no matter of content, and a bare volume has none.
		return l.compareAll(ctx, budget.Disk, p, l.compare)
	}
	groups := groupLinks(p.steps)
	if err := l.compareAll(ctx, budget.Disk, p, l.compare); err != nil {
		return err
	}
	settleLinks(p.steps, groups)
	return nil
}

func (l *localRoute) estimate(_ context.Context, _ *worker, s *step) int64 {
	if s.follows() {
		return 0
	}
	return s.size()
}

func (l *localRoute) begin(ctx context.Context, p *plan) error {
	if !l.opts.Fsync && !l.bare {
		l.draft = l.drafter(p)
	}
	sweepBorrowed(p)
	// Others may write there only once it has its owner.
	return l.makeDirs(ctx, p, func(dir *pair) os.FileMode { return dir.from.info.Mode&^0o022 | 0o700 })
}

func (l *localRoute) write(ctx context.Context, steps []*step) error {
	leaders, followers := splitFollowers(steps)
	if err := l.writeAll(ctx, budget.Disk, leaders, l.writeOne); err != nil {
		return err
	}
	return l.writeAll(ctx, budget.Disk, followers, l.link)
}

func (l *localRoute) end(ctx context.Context, p *plan, err error) error {
	if err != nil {
		return err
	}
	return l.finishDirs(ctx, p, l.dirIsCurrent, l.copyDirMeta)
}
