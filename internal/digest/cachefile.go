package digest

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/treehaul/treehaul/internal/localfs"
)

// A cache file is the magic, records in key order, and their CRC-32C. The
// version is in the directory's name too, so releases never share a file.
const (
	cacheFolder = "digests-v1"
	cacheMagic  = "treehaul digests 1\n"
	recordSize  = len(Key{}) + len(Sum{})
	unusedLife  = 90 * 24 * time.Hour
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type record struct {
	key Key
	sum Sum
}

func recordOf(raw []byte) record { return record{Key(raw), Sum(raw[len(Key{}):])} }

func (r *record) appendTo(raw []byte) []byte { return append(append(raw, r.key[:]...), r.sum[:]...) }

// readRecords appends the n records at offset, or none if it cannot read them all.
func readRecords(records []record, file io.ReaderAt, offset int64, n int) []record {
	raw := make([]byte, n*recordSize)
	if _, err := file.ReadAt(raw, offset); err != nil {
		return records
	}
	for ; len(raw) > 0; raw = raw[recordSize:] {
		records = append(records, recordOf(raw))
	}
	return records
}

func (k Key) head() uint64 { return binary.BigEndian.Uint64(k[:]) }

func (k Key) compare(other Key) int {
	if order := cmp.Compare(k.head(), other.head()); order != 0 {
		return order
	}
	return bytes.Compare(k[8:], other[8:])
}

func byKey(a, b record) int { return a.key.compare(b.key) }

// OpenCache loads the cache that scope names below dir, or returns nil for no
// dir. With rehash it starts empty.
func OpenCache(dir string, rehash bool, scope ...string) *Cache {
	if dir == "" {
		return nil
	}
	c := &Cache{path: filepath.Join(dir, cacheFolder, Name(scope...))}
	if rehash {
		// Even if nothing is learnt, what was doubted must not come back.
		_ = os.Remove(c.path)
		return c
	}
	c.stored = openStored(c.path)
	c.used = make([]atomic.Uint32, c.stored.count/32+1)
	return c
}

// OpenRootCache loads the digests of the files below the directory root.
func OpenRootCache(dir string, rehash bool, root string) *Cache {
	return OpenCache(dir, rehash, "root", Canonical(root))
}

// Name is a file name that stands for parts.
func Name(parts ...string) string { return Of([]byte(strings.Join(parts, "\x00"))).String()[:32] }

// Number stands for parts as Name does.
func Number(parts ...string) uint64 {
	sum := Of([]byte(strings.Join(parts, "\x00")))
	return binary.BigEndian.Uint64(sum[:])
}

// Canonical is the spelling of path that scopes use.
func Canonical(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func writeRecords(path string, records iter.Seq[record]) {
	dir := filepath.Dir(path)
	if os.MkdirAll(dir, 0o700) != nil {
		return
	}
	if _, err := os.Lstat(path); err != nil {
		pruneUnused(dir) // the directory only grows when a scope is new
	}
	_ = localfs.WriteFile(path, 0o600, false, func(w io.Writer) error {
		_, _ = io.WriteString(w, cacheMagic) // the writer keeps an error for its last call
		var raw [recordSize]byte
		var crc uint32
		for r := range records {
			crc = crc32.Update(crc, castagnoli, r.appendTo(raw[:0]))
			_, _ = w.Write(raw[:])
		}
		_, err := w.Write(binary.LittleEndian.AppendUint32(nil, crc))
		return err
	})
}

func pruneUnused(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unusedLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
