package sync_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func (r *rig) limitOpenFiles() {
	r.Wrapper = []string{testkit.Need(r.t, "prlimit"), "--nofile=256:256"}
}

func TestALowDescriptorLimitIsEnough(t *testing.T) {
	onRoutes(t, []route{local, upload, download}, func(_ *testing.T, r *rig) {
		const files = 400
		for i := range uint64(files) {
			r.writeRandom(fmt.Sprintf("dir%d/file", i), i, 2*kib)
		}
		r.limitOpenFiles()
		if r.bucket != nil {
			r.hook(always(proxy.Fault{Delay: 50 * time.Millisecond})) // so that requests pile up
		}
		r.sync("--workers", "500").expect(counts{Created: files})
		r.expectMirrored()
		r.expectSettled("--rehash")
	})
}

func TestPathsBeyondPathMax(t *testing.T) {
	t.Parallel()
	onCases(t, map[string]string{
		"long names":                   strings.Repeat(strings.Repeat("n", 200)+"/", 30),
		"more levels than descriptors": strings.Repeat("a-long-way-down/", 300),
	}, func(t *testing.T, deep string) {
		r := localRig(t)
		r.limitOpenFiles()
		src, err := os.OpenRoot(r.src)
		r.must(err)
		defer src.Close()
		r.must(src.MkdirAll(deep, 0o755))
		r.must(src.WriteFile(deep+"file", []byte("first"), 0o644))
		r.must(src.Symlink("file", deep+"link"))
		r.must(src.Link(deep+"file", "shallow"))
		r.sync().expect(counts{Created: 3})
		r.expectMirrored()
		r.Run("copy", "src", "copied").Expect(0)
		testkit.ExpectSame(t, r.src, r.Path("copied"), trees.Everything)

		r.must(src.WriteFile(deep+"file", []byte("second"), 0o644))
		r.sync("--verify", "--backup-dir", "backup").expect(counts{Updated: 2, Unchanged: 1})
		r.expectMirrored()

		top, _, _ := strings.Cut(deep, "/")
		r.remove(top)
		r.sync("--delete").expect(counts{Unchanged: 1, Deleted: 2})
		r.expectMirrored()
	})
}

func TestAKeyThatIsTooLongIsReported(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	long := strings.Repeat(strings.Repeat("n", 200)+"/", 5) + strings.Repeat("f", 20)
	r.write(tree{long: "x", "rest": "done"})
	r.syncExpecting(1).expectError(long, "1024")
	r.expectHolds(tree{"rest": "done"})
}
