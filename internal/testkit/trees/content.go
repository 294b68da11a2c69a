// Package trees makes, changes and compares file trees for tests and
// benchmarks. It shares no code with the product, so that it can judge it.
package trees

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Content returns size incompressible bytes that depend only on seed. A
// shorter content is a prefix of a longer one with the same seed.
func Content(seed uint64, size int64) io.Reader {
	var key, iv [aes.BlockSize]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // the key's length is fixed
	}
	return io.LimitReader(keystream{cipher.NewCTR(block, iv[:])}, size)
}

type keystream struct{ cipher.Stream }

func (k keystream) Read(p []byte) (int, error) {
	clear(p)
	k.XORKeyStream(p, p)
	return len(p), nil
}

// Bytes returns Content as a slice.
func Bytes(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = Content(seed, int64(size)).Read(data) // a keystream fills the slice and cannot fail
	return data
}

// WriteFile writes Content to path, making its parent directories.
func WriteFile(path string, seed uint64, size int64) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	buffer := make([]byte, min(size+1, 1<<20))
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, Content(seed, size), buffer)
	return errors.Join(err, file.Close())
}

// FlipByte changes one byte of a file in place, keeping its size and mtime.
func FlipByte(path string, offset int64) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	var b [1]byte
	if _, err = file.ReadAt(b[:], offset); err == nil {
		b[0] ^= 0xff
		_, err = file.WriteAt(b[:], offset)
	}
	return errors.Join(err, file.Close(), os.Chtimes(path, info.ModTime(), info.ModTime()))
}

// Splice replaces the remove bytes at offset with insert. It holds the file in memory.
func Splice(path string, offset, remove int64, insert []byte) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	end := offset + int64(len(insert))
	_, insertErr := file.WriteAt(insert, offset)
	n, tailErr := file.WriteAt(old[offset+remove:], end)
	return errors.Join(insertErr, tailErr, file.Truncate(end+int64(n)), file.Close())
}
