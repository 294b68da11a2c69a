package sync_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestAnUnreadableSourceEntryIsReportedAndNothingIsDeleted(t *testing.T) {
	t.Parallel()
	for name, locked := range map[string]string{"file": "dir/file", "directory": "dir"} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, []route{local, upload}, func(t *testing.T, r *rig) {
				r.write(tree{"dir/file": "newer", "rest": "done"})
				r.dst.write(tree{"dir/file": "old", "extra": "stays"})
				r.DropRoot()
				r.must(os.Chmod(r.path(locked), 0))
				r.syncExpecting(1, "--delete").expectError(locked, "permission denied")
				expectStderr(t, r.try("--delete", "--quiet").Expect(1), locked, "permission denied")
				if dst, ok := r.dst.(directory); ok {
					r.must(os.Chmod(dst.path+"/dir", 0o755))
				}
				r.expectHolds(tree{"dir/file": "old", "extra": "stays", "rest": "done"})
			})
		})
	}
}

func TestAnUnreadableSourceRootDeletesNothing(t *testing.T) {
	onRoutes(t, []route{local, upload}, func(t *testing.T, r *rig) {
		r.write(tree{"file": "x"})
		r.dst.write(tree{"file": "x"})
		r.DropRoot()
		r.must(os.Chmod(r.src, 0))
		if result := r.try("--delete", "--force"); result.Code == 0 || !containsFold(result.Stderr, "permission denied") {
			t.Errorf("want a failure with its cause from %v", result)
		}
		r.expectHolds(tree{"file": "x"})
	})
}

func TestReadOnlyTreesAreCopiedUpdatedAndDeleted(t *testing.T) {
	onRoutes(t, []route{local, download}, func(_ *testing.T, r *rig) {
		// As in Go's module cache.
		setModes := func(dirs, files os.FileMode) {
			for name, entry := range snapshot(r.t, r.src, 0) {
				mode := files
				if entry.Mode.IsDir() {
					mode = dirs
				}
				r.must(os.Chmod(r.path(name), mode))
			}
		}
		r.keeps &^= trees.Owners
		r.write(tree{"mod/sub/edited": "old", "mod/removed": "x", "gone/sub/file": "y", "flattened/sub/file": "w"})
		r.must(unix.Setxattr(r.path("mod/removed"), "user.note", []byte("needs write permission"), 0))
		r.DropRoot()
		setModes(0o555, 0o444)
		r.sync()
		r.expectMirrored()

		setModes(0o755, 0o644)
		r.remove("mod/removed", "gone", "flattened")
		r.write(tree{"mod/sub/edited": "newer", "mod/sub/added": "z", "flattened": "a file now"})
		setModes(0o555, 0o444)
		r.sync("--delete").expect(counts{Created: 2, Updated: 1, Deleted: 3})
		r.expectMirrored()
	})
}

func TestOthersFilesAreCopiedWithoutTheirOwner(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t)
	r := localRig(t)
	r.DropRoot()
	r.write(tree{"dir/roots": "readable"})
	r.sync().expect(counts{Created: 1})
	r.keeps &^= trees.Owners
	r.expectMirrored()
	r.expectSettled()
}

func TestAnUnwritableDestinationDirectoryDoesNotStopTheRest(t *testing.T) {
	testkit.NeedRoot(t)
	onRoutes(t, []route{local, download}, func(_ *testing.T, r *rig) {
		r.write(tree{"roots/file": "x", "rest": "done"})
		r.dst.write(tree{"extra": "stays"})
		r.DropRoot()
		r.dst.write(tree{"roots/": ""})
		r.syncExpecting(1, "--delete").expectError("roots/file", "permission denied")
		r.expectHolds(tree{"roots/": "", "rest": "done", "extra": "stays"})
	})
}
