package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func TestMain(m *testing.M) {
	for _, variable := range service.S3Env("") {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value)
	}
	testkit.Main(m)
}

// rig is a store with small chunks and windows, and a clock that a test can move.
type rig struct {
	*Store
	t     *testing.T
	ctx   context.Context
	opts  Options
	ahead *atomic.Int64
	// newDatabase returns the location of another, empty one.
	newDatabase func() string
}

// contract runs a test on a directory with SQLite, and on S3 with PostgreSQL.
func contract(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(newRig(t, Options{Blobs: t.TempDir()}, func() string { return filepath.Join(t.TempDir(), "store.db") }))
	})
	t.Run("distributed", func(t *testing.T) {
		t.Parallel()
		bucket := testkit.NewBucket(t, service.Versity)
		test(newRig(t, Options{Blobs: bucket.URL("store"), Endpoint: bucket.Server.Endpoint}, func() string { return testkit.NewDatabase(t) }))
	})
}

func newRig(t *testing.T, opts Options, newDatabase func() string) *rig {
	r := &rig{t: t, ctx: t.Context(), opts: opts, ahead: new(atomic.Int64), newDatabase: newDatabase}
	r.opts.Database, r.opts.Create, r.opts.ChunkSize, r.opts.Memory = newDatabase(), true, 64*kib, 8*mib
	r.opts.Now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	return r.node()
}

// node opens the store once more, as another process would.
func (r *rig) node() *rig {
	r.t.Helper()
	other := *r
	var err error
	other.Store, err = Open(r.ctx, r.opts)
	r.must(err)
	r.t.Cleanup(func() { _ = other.Close() })
	return &other
}

func (r *rig) must(err error) {
	r.t.Helper()
	testkit.Must(r.t, err)
}

func (r *rig) expectError(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *rig) wait(d time.Duration) { r.ahead.Add(int64(d)) }

func (r *rig) tryPut(path Path, content []byte) error {
	_, err := r.Put(r.ctx, File{Path: path, Size: int64(len(content))}, bytes.NewReader(content))
	return err
}

func (r *rig) put(path Path, content []byte) {
	r.t.Helper()
	r.must(r.tryPut(path, content))
}

func (r *rig) stat(path Path) Entry {
	r.t.Helper()
	e, err := r.Stat(r.ctx, path)
	r.must(err)
	return e
}

func (r *rig) read(path Path) ([]byte, error) {
	var content bytes.Buffer
	e, err := r.Stat(r.ctx, path)
	if err == nil {
		err = r.Send(r.ctx, &content, e, 0, e.Size)
	}
	return content.Bytes(), err
}

func (r *rig) expect(path Path, want []byte) {
	r.t.Helper()
	if got, err := r.read(path); err != nil || !bytes.Equal(got, want) {
		r.t.Fatalf("%s reads as %d bytes (%v), which are not the %d stored", path, len(got), err, len(want))
	}
}

func (r *rig) expectMissing(path Path) {
	r.t.Helper()
	_, err := r.Stat(r.ctx, path)
	r.expectError(err, ErrNotFound)
}

func (r *rig) remove(path Path) {
	r.t.Helper()
	r.must(r.Edit(r.ctx, func(t Tree) error { return t.Delete(path, true, nil) }))
}

func (r *rig) move(from, to Path, replace bool) error {
	return r.Edit(r.ctx, func(t Tree) error { return t.Move(from, to, replace) })
}

// gc keeps no version.
func (r *rig) gc() GCReport {
	r.t.Helper()
	report, err := r.GC(r.ctx, 0)
	r.must(err)
	return report
}

func (r *rig) packs() map[string]int64 {
	r.t.Helper()
	sizes, _, err := r.listPacks(r.ctx)
	r.must(err)
	return sizes
}

func (r *rig) expectStored(least, most int64) {
	r.t.Helper()
	var total int64
	for _, size := range r.packs() {
		total += size
	}
	if total < least || total > most {
		r.t.Fatalf("the packs have %d bytes, want %d to %d", total, least, most)
	}
}

func (r *rig) expectDamaged(deep bool, want ...Path) {
	r.t.Helper()
	report, err := r.Check(r.ctx, deep)
	r.must(err)
	for i, e := range report.Damaged {
		if len(report.Damaged) != len(want) || e.Path != want[i] {
			r.t.Fatalf("the check names %v, want %v", report.Damaged, want)
		}
	}
	if len(report.Damaged) != len(want) {
		r.t.Fatalf("the check passed, want %v", want)
	}
}

// spoil edits every pack.
func (r *rig) spoil(edit func([]byte) []byte) {
	r.t.Helper()
	for name, size := range r.packs() {
		data := make([]byte, size)
		r.must(r.blobs.ReadAt(r.ctx, name, data, 0))
		if data = edit(data); data == nil {
			r.must(r.blobs.Delete(r.ctx, name))
		} else {
			r.must(r.blobs.Put(r.ctx, name, bytes.NewReader(data), int64(len(data))))
		}
	}
}
