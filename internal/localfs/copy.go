package localfs

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/treehaul/treehaul/internal/budget"
)

const (
	// CopyBuffer is a read size that stays in a core's cache.
	CopyBuffer = 256 << 10
	holeBlock  = 4096
)

// CopyFrom fills the empty file with src's content, keeping its holes, by the
// fastest way that the two volumes allow. copied is told of each step. The
// caller still has to Check src.
func (t *Temp) CopyFrom(ctx context.Context, b *budget.Budget, src *Source, copied func(offset, n int64)) error {
	offset, done, err := t.copyInKernel(ctx, src, copied)
	if done || err != nil {
		return err
	}
	buf, err := b.Buffer(ctx, CopyBuffer)
	if err != nil {
		return err
	}
	defer buf.Release()
	write := t.WriteAt
	if src.sparse() {
		write = t.WriteSparse
	}
	for content := src.Reader(); ctx.Err() == nil; {
		n, readErr := content.ReadAt(buf.Bytes, offset)
		if _, err := write(buf.Bytes[:n], offset); err != nil {
			return err
		}
		copied(offset, int64(n))
		offset += int64(n)
		switch {
		case readErr == nil:
		case !errors.Is(readErr, io.EOF):
			return readErr
		case src.sparse():
			return t.Truncate(offset)
		default:
			return nil
		}
	}
	return context.Cause(ctx)
}

func (s *Source) sparse() bool { return s.Info.Blocks*512 < s.Info.Size && s.Info.Size > holeBlock }

var zeroBlock [holeBlock]byte

// WriteSparse is WriteAt for a range that reads as zeros so far: it passes
// over blocks of zeros, and so may not extend the file.
func (f File) WriteSparse(p []byte, offset int64) (int, error) {
	start := 0
	for at := 0; at < len(p); at += holeBlock {
		block := p[at:min(at+holeBlock, len(p))]
		if bytes.Equal(block, zeroBlock[:len(block)]) {
			if _, err := f.WriteAt(p[start:at], offset+int64(start)); err != nil {
				return start, err
			}
			start = at + len(block)
		}
	}
	n, err := f.WriteAt(p[start:], offset+int64(start))
	return start + n, err
}

// SameContent reads a and b until they differ or end. read is told of each step.
func SameContent(ctx context.Context, pool *budget.Budget, a, b io.ReaderAt, read func(n int64)) (bool, error) {
	buf, err := pool.Buffer(ctx, CopyBuffer)
	if err != nil {
		return false, err
	}
	defer buf.Release()
	left, right := buf.Bytes[:CopyBuffer/2], buf.Bytes[CopyBuffer/2:]
	for offset := int64(0); ctx.Err() == nil; offset += int64(len(left)) {
		n, errA := a.ReadAt(left, offset)
		m, errB := b.ReadAt(right, offset)
		for _, err := range [...]error{errA, errB} {
			if err != nil && !errors.Is(err, io.EOF) {
				return false, err
			}
		}
		read(int64(n))
		if same := bytes.Equal(left[:n], right[:m]); !same || n < len(left) {
			return same, nil
		}
	}
	return false, context.Cause(ctx)
}
