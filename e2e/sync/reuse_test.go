package sync_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// bothWays runs a test on uploads to every server, and on downloads.
func bothWays(t *testing.T, test func(*testing.T, *rig)) {
	ways := []route{download}
	for _, kind := range servers {
		ways = append(ways, route{"upload to " + string(kind), func(t *testing.T) *rig { return uploadRig(t, kind) }})
	}
	onRoutes(t, ways, test)
}

func TestARenamedDirectoryMovesNoContent(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		const files = 20
		total := int64(17 * mib)
		r.writeRandom("old/large", 100, total)
		for i := range int64(files - 1) {
			r.writeRandom(fmt.Sprintf("old/sub%d/file%d", i%3, i), uint64(i), 1+i*i*500)
			total += 1 + i*i*500
		}
		r.sync()
		r.rename("old", "new")
		r.must(os.Chmod(r.path("new/sub1/file1"), 0o700))
		r.ForgetCache()
		r.sync("--delete", "--dry-run").expectSent(0)
		rep := r.sync("--delete").expect(counts{Created: files, Deleted: files}).expectSent(0)
		r.wire().expectContent(0)
		if rep.BytesReused != total {
			t.Errorf("want %d bytes reused from %v", total, rep.result)
		}
		testkit.ExpectSame(t, r.src, r.dst.view(), r.keeps|trees.FileTimes)
		r.expectSettled("--delete")
	})
}

func TestSwapsAndChainsEndRight(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		const size = 100 * kib
		for i, name := range []string{"a", "b", "c", "d"} {
			r.writeRandom(name, uint64(i), size)
		}
		r.sync()
		for _, step := range []struct {
			name  string
			moves [][2]string
		}{
			{"swap", [][2]string{{"a", "t"}, {"b", "a"}, {"t", "b"}}},
			{"rotation", [][2]string{{"a", "t"}, {"b", "a"}, {"c", "b"}, {"t", "c"}}},
			{"chain", [][2]string{{"d", "e"}, {"c", "d"}, {"b", "c"}, {"a", "b"}}},
		} {
			t.Log(step.name)
			for _, move := range step.moves {
				r.rename(move[0], move[1])
			}
			r.ForgetCache()
			r.sync("--delete")
			r.wire().expectContent(0)
			r.expectMirrored()
			r.expectSettled("--delete")
		}
	})
}

func TestAFileMovedAsideForANewOneIsNotSentAgain(t *testing.T) {
	bothWays(t, func(_ *testing.T, r *rig) {
		r.writeRandom("app.log", 1, 200*kib)
		r.sync()
		r.rename("app.log", "app.log.1")
		r.writeRandom("app.log", 2, 1000)
		r.sync().expect(counts{Created: 1, Updated: 1})
		r.wire().expectContent(1000)
		r.expectMirrored()
	})
}

func TestDuplicatesAreSentOnce(t *testing.T) {
	onServers(t, servers, func(t *testing.T, kind service.S3Kind) {
		const size = 64 * kib
		r := uploadRig(t, kind)
		for _, name := range []string{"a", "dir/b", "dir/c d+%"} {
			r.writeRandom(name, 1, size)
		}
		r.sync("--dry-run").expectSent(size)
		r.sync().expect(counts{Created: 3}).expectSent(size)
		r.wire().expectContent(size)
		r.writeRandom("later", 1, size)
		r.sync()
		r.wire().expectContent(0)
		r.expectMirrored()
	})
}

func TestARenameNeverCopiesAFileThatOthersChanged(t *testing.T) {
	bothWays(t, func(_ *testing.T, r *rig) {
		r.writeRandom("old", 1, 100*kib)
		r.sync()
		letCacheTrust()
		r.sync()
		r.dst.tamper("old")
		r.rename("old", "new")
		r.sync("--delete")
		r.expectMirrored()
	})
}

func TestANewReleaseDrawsOnAnEarlierOne(t *testing.T) {
	onServers(t, copyingServers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		r.writeRandom("same", 2, mib)
		r.writeRandom("moved", 3, mib)
		r.syncBigThenEdit()
		earlier := r.dst
		intact := snapshot(t, earlier.view(), trees.Data)

		r.rename("moved", "elsewhere")
		r.write(tree{"added": "x"})
		r.dst = earlier.sibling("next")
		r.sync("--reuse", earlier.arg()).expect(counts{Created: 4})
		r.wire().expectAtMost(deltaLimit)
		r.expectMirrored()
		if lines := intact.Diff(snapshot(t, earlier.view(), trees.Data)); len(lines) > 0 {
			t.Errorf("the earlier release changed: %q", lines)
		}

		// The new release stands alone: it has its own manifest and chunk lists.
		for _, key := range r.bucket.Keys(r.remote().key("")) {
			r.bucket.Delete(key)
		}
		r.editBig(25*mib, 0, 1000)
		r.ForgetCache()
		r.sync().expect(counts{Updated: 1, Unchanged: 3})
		r.wire().expectAtMost(deltaLimit)
		r.expectMirrored()
	})
}

func TestAnUnchangedBigFileKeepsItsDeltasAcrossReleases(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.writeRandom("big", 1, bigSize)
	r.sync()
	for release := range 2 {
		earlier := r.dst
		r.dst = earlier.sibling(fmt.Sprint("release", release))
		r.ForgetCache()
		r.sync("--reuse", earlier.arg())
		r.wire().expectAtMost(deltaLimit)
		r.editBig(15*mib, 0, 1000*(1-release))
	}
	r.expectMirrored()
}

func TestReuseOfAnEmptyPrefixIsAPlainSync(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.writeSample()
	r.sync("--reuse", r.bucket.URL("before-the-first-release")).expect(counts{Created: sampleEntries})
	r.expectMirrored()
}
