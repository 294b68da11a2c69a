package mirror

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/treehaul/treehaul/internal/filter"
	"github.com/treehaul/treehaul/internal/walker"
)

// listTarget lists a destination directory, without the backup directory if that lies inside it.
func (r *run) listTarget(ctx context.Context, root *pair, rules filter.Rules, guide *folder) error {
	backups, err := r.backupsBelow(root.dst.Base)
	if err != nil {
		return err
	}
	if backups != "" {
		rules = withoutDir(rules, backups)
	}
	compiled, err := rules.Compile()
	if err != nil || root.to == nil {
		return err
	}
	err = r.listLocal(ctx, []walker.Root[listing]{{Path: root.dst.Base, State: listing{root.to.dir, guide}}}, compiled)
	if err == nil && backups != "" {
		root.to.dir.reserve(backups)
	}
	return err
}

// backupsBelow is the path of the backup directory from dst, or "" if it is elsewhere.
func (r *run) backupsBelow(dst string) (string, error) {
	if r.opts.BackupDir == "" {
		return "", nil
	}
	if err := refuseMistaken(r.opts.BackupDir); err != nil {
		return "", err
	}
	backup, target := locate(r.opts.BackupDir), locate(dst)
	if backup.contains(target) {
		return "", overlapError(r.opts.BackupDir, dst)
	}
	if !target.contains(backup) {
		return "", nil
	}
	rel, err := filepath.Rel(target.resolved, backup.resolved)
	if err != nil || !filepath.IsLocal(rel) {
		return "", overlapError(r.opts.BackupDir, dst)
	}
	return filepath.ToSlash(rel), nil
}

// reserve marks the directories that lead to rel.
func (f *folder) reserve(rel string) {
	f.reserved = true
	if name, rest, more := strings.Cut(rel, "/"); more {
		if next := f.find(name); next != nil && next.dir != nil {
			next.dir.reserve(rest)
		}
	}
}

func withoutDir(rules filter.Rules, rel string) filter.Rules {
	rules.Exclude = append(slices.Clip(rules.Exclude), filter.Literal(rel))
	return rules
}
