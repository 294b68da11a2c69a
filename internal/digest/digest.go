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

// Read hashes r to its end. each, if set, sees every piece too.
func Read(ctx context.Context, b *budget.Budget, r io.Reader, each func([]byte)) (Sum, error) {
	buf, err := b.Buffer(ctx, localfs.CopyBuffer)
	if err != nil {
		return Sum{}, err
	}
	defer buf.Release()
	var hasher Hasher
	for ctx.Err() == nil {
		n, err := Fill(r, buf.Bytes)
		if err != nil {
			return Sum{}, err
		}
		piece, last := buf.Bytes[:n], n < len(buf.Bytes)
		if each != nil {
			each(piece)
		}
		if hasher.Hasher == nil {
			if last {
				return Of(piece), nil // spares small files the hasher's 10 KB of state
			}
			hasher = NewHasher()
		}
		_, _ = hasher.Write(piece)
		if last {
			return hasher.Total(), nil
		}
	}
	return Sum{}, context.Cause(ctx)
}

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
// cache. each is as for Read.
func File(ctx context.Context, b *budget.Budget, cache *Cache, src *localfs.Source, each func([]byte)) (Sum, error) {
	sum, err := Read(ctx, b, src.Reader(), each)
	if err == nil {
		err = src.Check()
	}
	if err != nil {
		return Sum{}, err
	}
	cache.NoteRead(src, sum)
	return sum, nil
}
