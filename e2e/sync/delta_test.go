package sync_test

import (
	"testing"

	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

const (
	// bigSize is three parts' worth.
	bigSize = 33 * mib
	// deltaLimit is what one small edit may cost: the smallest part, and a little more.
	deltaLimit = 6_000_000
)

// editBig replaces remove bytes of the file "big" with insert new ones.
func (r *rig) editBig(offset, remove int64, insert int) {
	r.t.Helper()
	r.must(trees.Splice(r.path("big"), offset, remove, trees.Bytes(uint64(offset)+100, insert)))
}

// syncBigThenEdit leaves a 1 KB insert for the next sync, which starts from an empty cache.
func (r *rig) syncBigThenEdit() {
	r.t.Helper()
	r.writeRandom("big", 1, bigSize)
	r.sync()
	r.editBig(15*mib, 0, 1000)
	r.ForgetCache()
}

func TestSmallEditsToABigFileMoveLittle(t *testing.T) {
	onServers(t, servers, func(t *testing.T, kind service.S3Kind) {
		// One machine uploads each version; another downloads it over the one before.
		r := uploadRig(t, kind)
		fetch := func() {
			r.ForgetCache()
			r.bucket.Proxy.Reset()
			r.Run("sync", r.dst.arg(), "back").Expect(0)
			r.must(trees.Compare(r.src, r.Path("back"), trees.Data))
		}
		r.writeRandom("big", 1, bigSize)
		r.sync()
		fetch()
		edits := []func(){
			func() { r.editBig(15*mib, 0, 1000) },
			func() { r.must(trees.FlipByte(r.path("big"), 21*mib)) },
			func() { r.editBig(0, 0, 1) },
			func() { r.editBig(bigSize, 1001, 5000) },
			func() { r.editBig(9*mib, 3*mib, 0) },
		}
		if kind != service.Versity {
			edits = edits[:2]
		}
		for i, edit := range edits {
			t.Log("edit", i)
			edit()
			r.ForgetCache()
			rep := r.sync().expect(counts{Updated: 1})
			if kind != service.Rclone {
				r.wire().expectAtMost(deltaLimit)
				rep.expectSent(r.wire().content()).expectNotes(0)
				if size := snapshot(t, r.src, trees.Data)["big"].Size; rep.BytesSent+rep.BytesReused != size {
					t.Errorf("want %d bytes in all from %v", size, rep.result)
				}
			}
			fetch()
			r.wire().expectAtMost(deltaLimit)
		}
		r.expectMirrored()
		r.expectSettled()
	})
}

func TestAFileSentInOnePieceGetsDeltasToo(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.writeRandom("big", 1, 14*mib)
	r.sync()
	r.editBig(7*mib, 0, 1000)
	r.ForgetCache()
	r.sync()
	r.wire().expectAtMost(7*mib + mib/2) // the rest is too short for two more parts
	r.expectMirrored()
}

func TestScatteredEditsStillGiveTheRightObject(t *testing.T) {
	onRoutes(t, []route{upload, download}, func(_ *testing.T, r *rig) {
		r.writeRandom("big", 1, bigSize)
		r.sync()
		for _, offset := range []int64{2 * mib, 6 * mib, 13 * mib, 14 * mib, 31 * mib} {
			r.must(trees.FlipByte(r.path("big"), offset))
		}
		r.sync()
		r.wire().expectAtMost(bigSize * 2 / 3)
		r.expectMirrored()
	})
}

func TestDryRunSaysWhatADeltaWouldSend(t *testing.T) {
	onRoutes(t, []route{upload, download}, func(t *testing.T, r *rig) {
		r.syncBigThenEdit()
		planned := r.sync("--dry-run")
		r.wire().expectOnlyReads()
		r.wire().expectContent(0)
		if planned.BytesSent == 0 || planned.BytesSent > deltaLimit {
			t.Errorf("want a delta from %v", planned.result)
		}
		r.sync().expectSent(planned.BytesSent)
	})
}

func TestDeltasWorkWithETagsThatAreNotMD5s(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.hook(proxy.OpaqueETags)
	r.syncBigThenEdit()
	r.sync()
	r.wire().expectAtMost(deltaLimit)
	r.expectMirrored()
}

func TestOldChunkListsDoNotPileUp(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	for version := range uint64(3) {
		r.writeRandom("big", version, 8*mib)
		r.sync()
	}
	if own := r.bucket.Keys(r.remote().key(ownDir)); len(own) != 2 {
		t.Errorf("want a manifest and one chunk list, got %q", own)
	}
	r.expectSettled()
	if w := r.wire(); w.ByOp["GetObject"] > 1 {
		t.Errorf("a chunk list was fetched for nothing: %v", w.Log)
	}
}

func TestABadChunkListCostsOnlyTime(t *testing.T) {
	t.Parallel()
	chunkList := func(p prefix) string {
		for _, key := range p.bucket.Keys(p.key(ownDir)) {
			if key != p.key(manifest) {
				return key
			}
		}
		p.t.Fatal("there is no chunk list")
		return ""
	}
	onCases(t, map[string]func(r *rig, key string){
		"lost":  func(r *rig, key string) { r.bucket.Delete(key) },
		"noise": func(r *rig, key string) { r.bucket.Put(key, string(trees.Bytes(1, 3000)), nil) },
		"that of the new version": func(r *rig, key string) {
			other := prefix{r.t, r.bucket, "other"}
			r.Run("sync", r.src, other.arg()).Expect(0)
			list, _ := r.bucket.Get(chunkList(other))
			r.bucket.Put(key, list, nil)
		},
	}, func(t *testing.T, spoil func(*rig, string)) {
		r := upload.open(t)
		r.writeRandom("big", 1, 17*mib)
		r.sync()
		r.must(trees.FlipByte(r.path("big"), 8*mib))
		spoil(r, chunkList(r.remote()))
		r.ForgetCache()
		r.sync().expect(counts{Updated: 1})
		r.expectMirrored()
	})
}
