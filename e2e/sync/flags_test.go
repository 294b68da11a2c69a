package sync_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// pendingChanges leaves one entry of each outcome for the next sync --delete.
func (r *rig) pendingChanges() counts {
	r.write(tree{"same.txt": "same", "edited.txt": "old", "dir/removed.txt": "removed"})
	r.sync()
	r.remove("dir")
	r.write(tree{"edited.txt": "newer", "fresh/added.txt": "added"})
	return counts{Created: 1, Updated: 1, Unchanged: 1, Deleted: 1}
}

func TestDryRunForetellsTheRealRun(t *testing.T) {
	onRoutes(t, routes, func(t *testing.T, r *rig) {
		want := r.pendingChanges()
		held := testkit.Read(t, r.dst.view())
		planned := r.sync("--delete", "--dry-run").expect(want).expectSent(10)
		if r.bucket != nil {
			r.wire().expectOnlyReads()
		}
		plan := r.try("--delete", "-n").Expect(0)
		for _, name := range []string{"edited.txt", "added.txt", "removed.txt"} {
			if !strings.Contains(plan.Stdout, name) {
				t.Errorf("the plan leaves out %s: %v", name, plan)
			}
		}
		r.expectHolds(held)
		r.sync("--delete").expect(planned.counts).expectSent(planned.BytesSent)
	})
}

func TestDryRunCreatesNoDestination(t *testing.T) {
	onRoutes(t, routes, func(t *testing.T, r *rig) {
		r.writeSample()
		r.sync("--dry-run").expect(counts{Created: sampleEntries})
		if _, err := os.Lstat(r.Path("dst")); err == nil {
			t.Error("the destination was created")
		}
		r.expectHolds(tree{})
	})
}

func TestVerbosePrintsEachOutcome(t *testing.T) {
	onRoutes(t, routes, func(t *testing.T, r *rig) {
		r.pendingChanges()
		r.write(tree{"red\x1b[31m": "x"})
		result := r.try("--delete", "--verbose").Expect(0)
		for _, name := range []string{"edited.txt", "added.txt", "removed.txt", "[31m"} {
			if strings.Count(result.Stdout, name) != 1 {
				t.Errorf("want %s once from %v", name, result)
			}
		}
		if strings.Contains(result.Stdout, "\x1b") || result.Stderr != "" {
			t.Errorf("want no escape sequence and nothing on stderr from %v", result)
		}
		r.sync("--verbose") // stdout is still one JSON object
	})
}

func TestQuietPrintsNothing(t *testing.T) {
	onRoutes(t, routes, func(t *testing.T, r *rig) {
		r.pendingChanges()
		if result := r.try("--delete", "--quiet").Expect(0); result.Stdout+result.Stderr != "" {
			t.Errorf("want silence from %v", result)
		}
		r.expectMirrored()
	})
}

func TestTuningFlagsKeepTheResult(t *testing.T) {
	t.Parallel()
	onCasesAndRoutes(t, map[string][]string{
		"least":   {"-j", "1", "--memory", "1MiB"},
		"most":    {"--workers", "200", "--memory", "256MiB"},
		"careful": {"--verify", "--fsync", "--rehash", "--one-file-system"},
	}, func(_ *testing.T, r *rig, flags []string) {
		r.must(trees.NewRandom(r.src, 1).Grow(30))
		r.writeRandom("large", 1, 3*mib)
		r.sync(flags...)
		r.expectMirrored()
		r.expectSettled(flags...)
	})
}

func TestQuickTrustsSizeAndMtime(t *testing.T) {
	onRoutes(t, []route{local, upload}, func(_ *testing.T, r *rig) {
		r.write(tree{"hidden": "content", "resized": "short", "restamped": "same size"})
		r.sync()
		r.must(trees.FlipByte(r.path("hidden"), 0))
		r.write(tree{"resized": "much longer", "restamped": "SAME SIZE"})
		r.must(os.Chtimes(r.path("restamped"), time.Time{}, time.Unix(1_600_000_000, 0)))
		r.sync("--quick").expect(counts{Updated: 2, Unchanged: 1})
		// What --quick took on trust must not be remembered as known.
		r.sync().expect(counts{Updated: 1, Unchanged: 2})
		r.expectMirrored()
	})
}

func TestBwlimitSlowsTheTransfer(t *testing.T) {
	onRoutes(t, []route{upload, download}, func(t *testing.T, r *rig) {
		r.writeRandom("a", 1, 3*mib)
		r.writeRandom("b", 2, 3*mib)
		args := r.prepare("--bwlimit", "4MiB")
		start := time.Now()
		r.Run(args...).Expect(0)
		if took := time.Since(start); took < time.Second {
			t.Errorf("6 MiB at 4 MiB/s took %v", took)
		}
		r.expectMirrored()
	})
}

func TestFlagBeatsItsVariable(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	r.write(tree{"file": "x"})
	r.Env = []string{"TREEHAUL_DRY_RUN=true"}
	r.sync()
	r.expectHolds(tree{})
	r.sync("--dry-run=false")
	r.expectMirrored()
}
