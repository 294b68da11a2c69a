package store

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func (r *rig) backUp() Backup {
	r.t.Helper()
	backup, err := r.Backup(r.ctx)
	r.must(err)
	return backup
}

func TestGCKeepsWhatBackupsNeedAndPausesAfterARestore(t *testing.T) {
	contract(t, func(r *rig) {
		first, second := trees.Bytes(1, mib), trees.Bytes(2, mib)
		r.put("dir/first\xff", first)
		r.put("empty", nil)
		revoked, err := r.CreateToken(r.ctx, "revoked", true)
		r.must(err)
		older := r.backUp()
		r.must(r.RevokeToken(r.ctx, "revoked"))
		r.remove("dir")
		r.put("second", second)
		if report := r.gc(); report.BytesFreed != 0 || report.BytesHeld < mib {
			r.t.Errorf("gc did %+v", report)
		}

		_, err = RestoreDatabase(r.ctx, r.opts, older.Name, false)
		r.expectError(err, fault.ErrRefused)
		_, err = RestoreDatabase(r.ctx, r.opts, older.Name, true)
		r.must(err)
		r.expect("dir/first\xff", first)
		r.expect("empty", nil)
		r.expectMissing("second")
		_, err = r.Authenticate(r.ctx, revoked)
		r.expectError(err, ErrNotFound)
		_, err = r.GC(r.ctx, 0)
		r.expectError(err, ErrPaused)
		r.expectDamaged(false)
		r.gc()
		r.wait(2 * strayGrace)
		r.gc()

		// The restore saved what it replaced, which a database of another kind can take.
		moved := *r
		moved.opts.Database = filepath.Join(r.t.TempDir(), "moved.db")
		_, err = RestoreDatabase(r.ctx, moved.opts, "", false)
		r.must(err)
		moved.node().expect("second", second)

		r.must(r.PruneBackups(r.ctx, 0))
		r.gc()
		r.expectStored(mib, mib+4*kib)
	})
}

func TestGCDuringABackup(t *testing.T) {
	contract(t, func(r *rig) {
		other, content := r.node(), trees.Bytes(1, 100*kib)
		r.put("file", content)
		r.hook(hooked{put: func(_ string, do func() error) error {
			other.remove("file")
			other.gc()
			return do()
		}})
		r.backUp()
		r.opts.Database = r.newDatabase()
		_, err := RestoreDatabase(r.ctx, r.opts, "", false)
		r.must(err)
		r.node().expect("file", content)
	})
}

func TestADamagedBackupChangesNothing(t *testing.T) {
	contract(t, func(r *rig) {
		r.put("old", []byte("old"))
		backup := r.backUp()
		r.put("new", []byte("new"))
		data := make([]byte, backup.Size)
		r.must(r.blobs.ReadAt(r.ctx, "backups/"+backup.Name, data, 0))
		data[len(data)-1]++
		r.must(r.blobs.Put(r.ctx, "backups/"+backup.Name, bytes.NewReader(data), backup.Size))
		if _, err := RestoreDatabase(r.ctx, r.opts, backup.Name, true); err == nil {
			r.t.Error("it was restored")
		}
		r.expect("new", []byte("new"))
	})
}

func TestADatabaseThatWentBackInTimePausesGC(t *testing.T) {
	contract(t, func(r *rig) {
		r.put("file", []byte("newer than the database"))
		for _, statement := range []string{"DELETE FROM entries", "DELETE FROM parts", "DELETE FROM chunks", "DELETE FROM packs", "UPDATE store SET next_number = 1"} {
			_, err := r.db.Write.ExecContext(r.ctx, statement)
			r.must(err)
		}
		_, err := r.GC(r.ctx, 0)
		r.expectError(err, ErrPaused)
		r.expectStored(1, kib)
	})
}

func TestHalvesThatDoNotBelongTogetherAreRefused(t *testing.T) {
	contract(t, func(r *rig) {
		stranger := newRig(r.t, Options{Blobs: r.t.TempDir()}, r.newDatabase)
		for want, change := range map[string]func(*Options){
			"store restore": func(o *Options) { o.Database = r.newDatabase() },
			"to store":      func(o *Options) { o.Database = stranger.opts.Database },
			"mounted":       func(o *Options) { o.Blobs = r.t.TempDir() },
			"--chunk-size":  func(o *Options) { o.ChunkSize *= 2 },
			"--memory":      func(o *Options) { o.Memory = mib },
		} {
			opts := r.opts
			change(&opts)
			_, err := Open(r.ctx, opts)
			if r.expectError(err, fault.ErrRefused); !strings.Contains(err.Error(), want) {
				r.t.Errorf("want %q in %v", want, err)
			}
		}
		newer := "treehaul store 0002 " + r.id + "\n"
		r.must(r.blobs.Put(r.ctx, markerName, strings.NewReader(newer), markerSize))
		_, err := Open(r.ctx, r.opts)
		r.expectError(err, fault.ErrRefused)
	})
}
