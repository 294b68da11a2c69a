package sync_test

import (
	"maps"
	"os"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// expectDifferences runs verify and checks the kind of difference at each path.
func (r *rig) expectDifferences(want map[string]string, flags ...string) {
	r.t.Helper()
	if r.bucket != nil {
		r.bucket.Proxy.Reset()
	}
	result := r.Run(append([]string{"verify", "--json", r.src, r.dst.arg()}, flags...)...).Expect(min(len(want), 1))
	listed := testkit.JSON[struct{ Differences []struct{ Path, Kind string } }](result).Differences
	got := map[string]string{}
	for _, difference := range listed {
		got[difference.Path] = difference.Kind
	}
	if listed == nil || !maps.Equal(got, want) {
		r.t.Errorf("want differences %v from %v", want, result)
	}
	if r.bucket != nil {
		r.wire().expectOnlyReads()
	}
}

func TestVerifyListsDifferencesAndChangesNothing(t *testing.T) {
	onRoutes(t, []route{local, upload}, func(t *testing.T, r *rig) {
		r.writeSample()
		r.sync()
		r.touchAll()
		r.expectDifferences(nil)
		r.expectDifferences(nil, "--deep")

		r.must(trees.FlipByte(r.path("README"), 0))
		r.dst.tamper("bin/run")
		r.dst.remove("a/b/c/d/e/deep.json")
		r.dst.write(tree{"a/b/c/d/e/stray": "x"})
		r.remove("link")
		r.write(tree{"link": "-> REASON"})
		want := map[string]string{
			"README": "different", "bin/run": "different", "link": "different",
			"a/b/c/d/e/deep.json": "missing", "a/b/c/d/e/stray": "extra",
		}
		held := testkit.Read(t, r.dst.view())
		r.expectDifferences(want)
		r.ForgetCache()
		r.expectDifferences(want, "--deep")
		r.expectDifferences(map[string]string{"README": "different"}, "--include", "README")
		r.expectHolds(held)
	})
}

func TestOnlyDeepVerifyReadsObjects(t *testing.T) {
	onServers(t, servers, func(t *testing.T, kind service.S3Kind) {
		const size = 17 * mib
		r := uploadRig(t, kind)
		r.writeRandom("large", 1, size)
		r.sync()
		r.ForgetCache()
		r.expectDifferences(nil)
		r.wire().expectContent(0)
		r.expectDifferences(nil, "--deep")
		r.wire().expectContent(size)
	})
}

func TestDeepVerifyFindsRotBehindAnIntactETag(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.write(tree{"rotten": "content", "sound": "other"})
	r.sync()
	r.must(trees.FlipByte(r.storedFile("rotten"), 2))
	r.expectDifferences(map[string]string{"rotten": "different"}, "--deep")
}

// storedFile returns the file in which versitygw keeps an object.
func (r *rig) storedFile(name string) string {
	path := r.bucket.Server.DataDir + "/" + r.bucket.Name + "/" + r.remote().key(name)
	_, err := os.Stat(path)
	r.must(err)
	return path
}

func TestVerifyFlagCatchesAServerThatStoresOtherBytes(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.write(tree{"file": "content"})
	r.hook(sparingOwn(always(proxy.Fault{Down: proxy.BodyFault{At: 2, Action: proxy.Corrupt}}, "GetObject")))
	r.syncExpecting(1, "--verify").expectError("file", "")
}
