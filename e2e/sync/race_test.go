package sync_test

import (
	"fmt"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// rival returns another machine that syncs a tree of its own to the same prefix.
func (r *rig) rival() *rig {
	other := localRig(r.t)
	other.bucket, other.dst, other.keeps, other.Env = r.bucket, r.dst, r.keeps, r.bucket.Server.Env()
	return other
}

func TestRacingSyncsNeverMixAnObject(t *testing.T) {
	onServers(t, copyingServers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		r.writeRandom("big", 1, 17*mib)
		r.sync()
		racers := []*rig{r, r.rival()}
		var versions []trees.Snapshot
		for i, racer := range racers {
			racer.writeRandom("big", 1, 17*mib)
			racer.editBig(int64(2+12*i)*mib, 1000, 1000)
			for n := range 10 {
				racer.writeRandom(fmt.Sprint("small", n), uint64(100*i+n+2), 70*kib)
			}
			versions = append(versions, snapshot(t, racer.src, trees.Data))
		}
		first, second := racers[0].Start(racers[0].prepare()...), racers[1].Start(racers[1].prepare()...)
		first.Wait().Expect(0)
		second.Wait().Expect(0)
		for name, entry := range snapshot(t, r.dst.view(), trees.Data) {
			if entry != versions[0][name] && entry != versions[1][name] {
				t.Errorf("%s is neither racer's file", name)
			}
		}
		r.Run("sync", r.dst.arg(), "back").Expect(0)
		testkit.ExpectSame(t, r.dst.view(), r.Path("back"), trees.Data)
		for _, racer := range racers {
			racer.sync()
			racer.expectMirrored()
		}
	})
}

func TestAManifestThatLandsLateMisleadsNobody(t *testing.T) {
	onServers(t, servers, func(t *testing.T, kind service.S3Kind) {
		slow := uploadRig(t, kind)
		fast := slow.rival()
		slow.write(tree{"file": "slow"})
		fast.write(tree{"file": "fast"})
		held, release := make(chan struct{}), make(chan struct{})
		slow.hook(firstTry(func(r *proxy.Request) proxy.Fault {
			if r.Op == "PutObject" && r.Key == slow.remote().key(manifest) {
				close(held)
				select {
				case <-release:
				case <-t.Context().Done():
				}
			}
			return proxy.Fault{}
		}))
		process := slow.Start(slow.prepare()...)
		select {
		case <-held:
		case <-process.Exited():
			t.Fatalf("no manifest was written by %v", process.Wait())
		}
		fast.sync()
		close(release)
		process.Wait().Expect(0)

		slow.Run("sync", slow.dst.arg(), "back").Expect(0)
		testkit.Read(t, slow.Path("back")).Expect(t, tree{"file": "fast"})
		slow.sync().expect(counts{Updated: 1})
		slow.expectMirrored()
	})
}
