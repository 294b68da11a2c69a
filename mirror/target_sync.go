package mirror

import (
	"context"
	"io/fs"

	"github.com/treehaul/treehaul/internal/budget"
	"github.com/treehaul/treehaul/internal/localfs"
)

// syncAlone is the size from which a file is worth an fsync of its own.
const syncAlone = 8 << 20

// batchSize is how many files wait for one sync. Each holds itself and its
// directory open, and one batch fills while another is synced.
func (t *localTarget) batchSize(load budget.Load) int {
	return min(max(t.budget.SpareDescriptors(load)/8, 1), 1024)
}

// flush makes the queued files durable and publishes them, if there are at least least.
func (t *localTarget) flush(ctx context.Context, least int) (stop error) {
	t.mu.Lock()
	due := len(t.unsynced) >= least
	t.mu.Unlock()
	if !due {
		return nil
	}
	t.flushing.Lock()
	defer t.flushing.Unlock()
	t.mu.Lock()
	batch := t.unsynced
	t.unsynced = nil
	t.mu.Unlock()
	synced := map[uint64]error{}
	for _, f := range batch {
		info, err := f.temp.Stat()
		if _, done := synced[info.Dev]; err == nil && !done {
			synced[info.Dev] = f.temp.SyncVolume()
		}
		if err == nil {
			err = synced[info.Dev]
		}
		if err == nil {
			err = t.publish(ctx, f)
		} else {
			f.temp.Discard()
		}
		if err := t.settle(ctx, f.step, err); err != nil {
			stop = err
		}
	}
	return stop
}

// syncDirs makes the names and metadata written so far durable.
func (t *localTarget) syncDirs() error {
	if !t.opts.Fsync {
		return nil
	}
	synced := map[uint64]bool{}
	for _, p := range t.plan.dirs {
		if p.failed.Load() || localfs.CanSyncVolume && p.parent != nil && (p.to == nil || synced[p.to.info.Dev]) {
			continue
		}
		if err := syncDir(p.dst, synced); err != nil {
			return &fs.PathError{Op: "sync", Path: p.dst.Path(""), Err: err}
		}
	}
	return nil
}

func syncDir(place localfs.Place, synced map[uint64]bool) error {
	dir, err := place.Open()
	if err != nil {
		return err
	}
	defer dir.Close()
	if !localfs.CanSyncVolume {
		return dir.Sync()
	}
	self, err := dir.OpenSelf()
	if err != nil {
		return err
	}
	defer self.Discard()
	if synced[self.Info.Dev] {
		return nil
	}
	synced[self.Info.Dev] = true
	return self.SyncVolume()
}
