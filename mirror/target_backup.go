package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/localfs"
)

// backUp keeps the step's entry in the backup directory. The entry itself
// stays, so that its replacement is still one atomic step.
func (t *localTarget) backUp(ctx context.Context, dir *localfs.Dir, s *step) error {
	if t.opts.BackupDir == "" {
		return nil
	}
	info, err := dir.Stat(s.name())
	if err != nil {
		return localfs.IgnoreMissing(err)
	}
	into, err := t.openBackupDir(s.dir)
	if err == nil {
		defer into.Close()
		err = t.preserve(ctx, dir, &node{name: s.name(), info: &info}, into)
	}
	if err == nil && t.opts.Fsync {
		err = into.Sync()
	}
	return backupError(err)
}

// backUpDir keeps a directory that has no file to bring it along.
func (t *localTarget) backUpDir(s *step) error {
	if t.opts.BackupDir == "" || len(s.to.dir.nodes) > 0 {
		return nil
	}
	into, err := t.openBackupDir(s.dir.child(s.name(), nil, s.to))
	if err == nil {
		into.Close()
	}
	return backupError(err)
}

// backupError hides fs.ErrNotExist, which would pass for the entry being gone already.
func backupError(err error) error {
	if err == nil {
		return nil
	}
	text := fmt.Errorf("cannot back it up, so it stays: %v", fault.Cause(err)) //nolint:errorlint // See above.
	if fault.IsFatal(err) {
		return fault.Fatal(text)
	}
	return text
}

func (t *localTarget) preserve(ctx context.Context, dir *localfs.Dir, n *node, into *localfs.Dir) error {
	// A link to a file with other names would change along with them.
	if n.info.Nlink == 1 && firstFreeName(n.name, func(name string) error { return into.Link(dir, n.name, name) }) == nil {
		return nil
	}
	if !n.info.Mode.IsRegular() {
		return firstFreeName(n.name, func(name string) error { return copyNode(dir, n, into, name) })
	}
	src, err := dir.OpenSource(n.name)
	if err != nil {
		return err
	}
	defer src.Discard()
	temp, err := t.duplicate(ctx, src, into.NewTemp, func(int64) {})
	if err != nil {
		return err
	}
	defer temp.Discard()
	if t.opts.Fsync {
		if err := temp.Sync(); err != nil {
			return err
		}
	}
	return firstFreeName(n.name, func(name string) error { return temp.Publish(name, false) })
}

// firstFreeName calls create with backup names until one is not taken.
func firstFreeName(name string, create func(name string) error) error {
	for n := 0; ; n++ {
		if err := create(localfs.BackupName(name, n)); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

// openBackupDir makes the place for the backups of p's entries, no more open
// to others than p is.
func (t *localTarget) openBackupDir(p *pair) (*localfs.Dir, error) {
	if p.parent == nil {
		if err := os.MkdirAll(t.opts.BackupDir, backupPerm(p)); err != nil {
			return nil, err
		}
		root, err := localfs.OpenBase(t.opts.BackupDir)
		if err != nil || !t.wholePaths || p.borrowed {
			return root, err
		}
		// The directories of a copy keep their backups apart.
		defer root.Close()
		_, name := localfs.Split(trimSlashes(p.dst.Base))
		if !localfs.ValidName(name) {
			return root.Hold(), nil
		}
		return enter(root, name, backupPerm(p))
	}
	parent, err := t.openBackupDir(p.parent)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	return enter(parent, p.dst.Rel[strings.LastIndexByte(p.dst.Rel, '/')+1:], backupPerm(p))
}

func backupPerm(p *pair) fs.FileMode {
	if p.to == nil || p.borrowed {
		return 0o700
	}
	return p.to.info.Mode.Perm() | 0o700
}

// enter opens the directory name, or "name.~N~" where an earlier backup of a file has that name.
func enter(parent *localfs.Dir, name string, perm fs.FileMode) (dir *localfs.Dir, err error) {
	err = firstFreeName(name, func(name string) (err error) {
		if err := parent.Mkdir(name, perm); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if dir, err = parent.Sub(name); errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
			return fs.ErrExist
		}
		return err
	})
	return dir, err
}
