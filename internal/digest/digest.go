// Package digest identifies content by its BLAKE3 hash, and remembers what is
// known of a file for as long as the file stays as it was.
package digest

import (
	"context"
	"encoding/hex"
	"errors"
	"io"

	"github.com/zeebo/blake3"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/localfs"
)

// Sum is a BLAKE3-256 digest. The zero value stands for none.
type Sum [32]byte

// Of hashes data.
func Of(data []byte) Sum { return blake3.Sum256(data) }

// String is the digest in hexadecimal.
func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// IsZero reports whether s stands for no digest.
func (s Sum) IsZero() bool { return s == Sum{} }

// Hasher hashes what is written to it.
type Hasher struct{ *blake3.Hasher }

// NewHasher returns a Hasher of no bytes so far.
func NewHasher() Hasher { return Hasher{blake3.New()} }

// Total is the digest of the bytes so far.
func (h Hasher) Total() (sum Sum) {
	h.Sum(sum[:0])
	return sum
}

// Read hashes r to its end. also, if not nil, gets the content too.
func Read(ctx context.Context, b *budget.Budget, r io.Reader, also io.Writer) (Sum, error) {
	var hasher lazyHasher
	out := io.Writer(&hasher)
	if also != nil {
		out = io.MultiWriter(out, also)
	}
	if err := Scan(ctx, b, r, out); err != nil {
		return Sum{}, err
	}
	if hasher.Hasher.Hasher == nil {
		return hasher.only, nil
	}
	return hasher.Total(), nil
}

// lazyHasher spares content that Scan reads in one piece a Hasher's 10 KB of state.
type lazyHasher struct {
	Hasher
	only Sum
}

func (h *lazyHasher) Write(piece []byte) (int, error) {
	if h.Hasher.Hasher == nil {
		if len(piece) < localfs.CopyBuffer {
			h.only = Of(piece)
			return len(piece), nil
		}
		h.Hasher = NewHasher()
	}
	return h.Hasher.Write(piece)
}

// Scan writes all of r to w through a buffer from b. Every piece is
// localfs.CopyBuffer long but the last, which may be empty.
func Scan(ctx context.Context, b *budget.Budget, r io.Reader, w io.Writer) error {
	buf, err := b.Buffer(ctx, localfs.CopyBuffer)
	if err != nil {
		return err
	}
	defer buf.Release()
	for ctx.Err() == nil {
		n, err := Fill(r, buf.Bytes)
		if err == nil {
			_, err = w.Write(buf.Bytes[:n])
		}
		if err != nil || n < len(buf.Bytes) {
			return err
		}
	}
	return context.Cause(ctx)
}

// Each is a Writer made of a function.
type Each func(piece []byte) error

func (f Each) Write(piece []byte) (int, error) { return len(piece), f(piece) }

// Fill reads until buf is full or r ends. Unlike io.ReadFull, it leaves
// io.ErrUnexpectedEOF to mean that r itself was cut short.
func Fill(r io.Reader, buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var m int
		m, err = r.Read(buf[n:])
		n += m
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// File hashes src, checks that it did not change, and notes the result in
// cache. also is as for Read.
func File(ctx context.Context, b *budget.Budget, cache *Cache, src *localfs.Source, also io.Writer) (Sum, error) {
	sum, err := Read(ctx, b, src.Reader(), also)
	if err == nil {
		err = src.Check()
	}
	if err != nil {
		return Sum{}, err
	}
	cache.NoteRead(src, sum)
	return sum, nil
}
