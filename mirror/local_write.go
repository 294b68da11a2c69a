package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/treehaul/treehaul/internal/digest"
	"github.com/treehaul/treehaul/internal/localfs"
)

var errReadBack = errors.New("what was written does not read back the same; the old file stays")

func (l *localRoute) writeOne(ctx context.Context, w *worker, s *step) error {
	src, dst, err := w.dirs(s)
	if err != nil {
		return err
	}
	regular := s.from.info.Mode.IsRegular()
	if s.action != transfer {
		if regular && l.adjustFile(src, dst, s) == nil || !regular && dst.SetNodeMeta(s.name(), s.from.info.Meta(nil)) == nil {
			return nil
		}
		s.action = transfer // it changed meanwhile, or is someone else's
	}
	if regular {
		return l.copyFile(ctx, src, dst, s)
	}
	return l.put(ctx, dst, s, func(temp string) error { return copyNode(src, s.from, dst, temp) })
}

func (l *localRoute) copyFile(ctx context.Context, from, to *localfs.Dir, s *step) error {
	src, err := from.OpenSource(s.from.name)
	if err != nil {
		return err
	}
	defer src.Discard()
	s.sent = 0
	temp, err := l.duplicate(ctx, src, to.NewTemp, func(n int64) {
		s.sent += n
		l.meter.AddBytes(n)
	})
	if err != nil {
		l.meter.AddBytes(-s.sent)
		return err
	}
	*s.from.info, s.proved = src.Info, src.Cacheable
	return l.commit(ctx, to, s, temp, func() { l.noteCopy(s, temp.File, temp.Volume) })
}

// duplicate returns an unpublished copy of src, metadata included.
func (t *localTarget) duplicate(ctx context.Context, src *localfs.Source, create func(fs.FileMode) (*localfs.Temp, error), copied func(n int64)) (_ *localfs.Temp, err error) {
	temp, err := create(src.Info.Mode)
	if err != nil {
		return nil, atTarget(err)
	}
	defer func() {
		if err != nil {
			temp.Discard()
		}
	}()
	err = temp.CopyFrom(ctx, t.budget, src, func(offset, n int64) {
		copied(n)
		if t.opts.Fsync && src.Info.Size >= syncAlone {
			temp.StartWriteback(offset, n)
		}
	})
	if err != nil {
		return nil, err
	}
	meta, err := src.Meta(&src.Info)
	if err != nil {
		return nil, err
	}
	if t.opts.ReadBack {
		err = t.readBack(ctx, src, temp)
	}
	if changed := src.Check(); changed != nil {
		return nil, changed
	}
	if err != nil {
		return nil, err
	}
	return temp, atTarget(temp.SetMeta(meta))
}

func (t *localTarget) readBack(ctx context.Context, src *localfs.Source, temp *localfs.Temp) error {
	if err := temp.Sync(); err != nil {
		return atTarget(err)
	}
	temp.Uncache()
	same, err := localfs.SameContent(ctx, t.budget, src.Reader(), temp.File, func(int64) {})
	if err == nil && !same {
		return atTarget(errReadBack)
	}
	return err
}

// noteCopy caches that the file which s has just written equals its source.
func (l *localRoute) noteCopy(s *step, copied localfs.File, volume localfs.Volume) {
	if l.cache == nil && s.reuse == nil {
		return
	}
	info, err := copied.Stat()
	if err != nil {
		return
	}
	if s.reuse != nil && s.reuse.links.leader == s {
		s.reuse.links.copy = info
	}
	if s.proved && info.Size == s.from.info.Size && l.cache.Wrote(&info, volume) {
		l.cache.Add(copyKey(s.from.info, &info), digest.Sum{})
	}
}

// adjustFile mends the metadata of a copy, if both files are as they were compared.
func (l *localRoute) adjustFile(from, to *localfs.Dir, s *step) error {
	src, err := from.OpenSource(s.from.name)
	if err != nil {
		return err
	}
	defer src.Discard()
	dst, err := to.OpenSource(s.name())
	if err != nil {
		return err
	}
	defer dst.Discard()
	if !src.Info.Unchanged(s.from.info) || !dst.Info.Unchanged(s.to.info) {
		return localfs.ErrChanged
	}
	if err := copyMeta(src.File, &src.Info, dst.File, &dst.Info, dst.Volume); err != nil {
		return err
	}
	l.noteCopy(s, dst.File, dst.Volume)
	return nil
}

func copyMeta(src localfs.File, from *localfs.Info, dst localfs.File, to *localfs.Info, volume localfs.Volume) error {
	want, err := src.Meta(from)
	if err != nil {
		return err
	}
	have, err := dst.Meta(to)
	if err != nil {
		return err
	}
	return dst.UpdateMeta(have, want, volume)
}

// copyNode makes name in dst like the symlink, FIFO, socket or device n.
func copyNode(src *localfs.Dir, n *node, dst *localfs.Dir, name string) error {
	if n.info.Mode&fs.ModeSymlink == 0 {
		if err := dst.MakeLike(src, n.name, name); err != nil {
			return fmt.Errorf("cannot make a %s there: %w", typeName(n.info.Mode), err)
		}
	} else if target, err := src.Readlink(n.name); err != nil {
		return err
	} else if err := dst.Symlink(target, name); err != nil {
		return fmt.Errorf("cannot make a symlink there: %w", err)
	}
	return atTarget(dst.SetNodeMeta(name, n.info.Meta(nil)))
}

func typeName(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeNamedPipe != 0:
		return "FIFO"
	case mode&fs.ModeSocket != 0:
		return "socket"
	case mode&fs.ModeDevice != 0:
		return "device"
	}
	return "special file"
}

// copyDirMeta gives a finished directory its source's metadata.
func (l *localRoute) copyDirMeta(w *worker, dir *pair, dst *localfs.Source) error {
	from, err := w.src.At(dir.src)
	if err != nil {
		return localfs.IgnoreMissing(err)
	}
	src, err := from.OpenSelf()
	if err != nil {
		return err
	}
	defer src.Discard()
	if err := copyMeta(src.File, &src.Info, dst.File, &dst.Info, dst.Volume); err != nil {
		return err
	}
	if now, err := dst.Stat(); err == nil && src.Cacheable && l.cache.Wrote(&now, dst.Volume) {
		l.cache.Add(copyKey(&src.Info, &now), digest.Sum{})
	}
	return nil
}
