package sync_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestDeletionIsOptIn(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		extras := tree{"kept": "x", "extra": "e", "old/deep/file": "f", "old/link": "-> ../kept", "hollow/": ""}
		r.dst.write(extras)
		r.write(tree{"kept": "x"})
		r.Env = append(r.Env, "TREEHAUL_DELETE=true") // counts only on the command line
		r.sync()
		r.expectHolds(extras)
		r.sync("--delete").expect(counts{Unchanged: 1, Deleted: 3})
		r.expectMirrored()
	})
}

func TestDeletingADirectorysLastFileKeepsTheDirectory(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.write(tree{"dir/sub/only": "x", "other": "y"})
		r.sync()
		r.remove("dir/sub/only")
		r.sync("--delete").expect(counts{Unchanged: 1, Deleted: 1})
		r.expectMirrored()
	})
}

func TestDeleteRefusesAnEmptySource(t *testing.T) {
	onRoutes(t, routes, func(t *testing.T, r *rig) {
		precious := tree{"dir/precious": "x"}
		r.dst.write(precious)
		r.Env = append(r.Env, "TREEHAUL_FORCE=true") // counts only on the command line
		expectStderr(t, r.try("--delete").Expect(2), "--force")
		r.expectHolds(precious)
		r.sync("--delete", "--force").expect(counts{Deleted: 1})
		r.expectHolds(tree{})
	})
}

func TestAMissingSourceIsRefusedEvenWithForce(t *testing.T) {
	onRoutes(t, []route{local, upload}, func(t *testing.T, r *rig) {
		precious := tree{"precious": "x"}
		r.dst.write(precious)
		r.must(os.Remove(r.src))
		for _, flags := range [][]string{nil, {"--delete"}, {"--delete", "--force"}} {
			expectStderr(t, r.try(flags...).Expect(2), r.src)
		}
		r.expectHolds(precious)
	})
}

func TestMaxDeleteRefusesBeforeAnyChange(t *testing.T) {
	onRoutes(t, routes, func(t *testing.T, r *rig) {
		old := tree{"a": "1", "dir/b": "2", "dir/c": "3"}
		r.dst.write(old)
		r.write(tree{"new": "x"})
		for _, limit := range []string{"0", "2"} {
			expectStderr(t, r.try("--delete", "--max-delete", limit).Expect(2), "--max-delete")
			r.expectHolds(old)
		}
		r.sync("--delete", "--max-delete", "3").expect(counts{Created: 1, Deleted: 3})
		r.expectMirrored()
		r.expectSettled("--delete", "--max-delete", "0")
	})
}

func TestReplacingAFullDirectoryNeedsDelete(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.dst.write(tree{"x/precious": "p", "x/sub/more": "m"})
		r.write(tree{"x": "now a file", "rest": "done"})
		r.syncExpecting(1).expectError("x", "--delete")
		r.expectHolds(tree{"x/precious": "p", "x/sub/more": "m", "rest": "done"})
		r.sync("--delete")
		r.expectMirrored()
	})
}

func TestDeleteStaysInsideThePrefix(t *testing.T) {
	onServers(t, servers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		neighbour := r.dst.sibling(r.remote().name + "2")
		neighbour.write(tree{"file": "theirs"})
		r.dst.write(tree{"extra": "x"})
		r.write(tree{"file": "ours"})
		r.sync("--delete").expect(counts{Created: 1, Deleted: 1})
		r.expectMirrored()
		testkit.Read(t, neighbour.view()).Expect(t, tree{"file": "theirs"})
	})
}

func TestBackupKeepsWhatIsReplacedOrDeleted(t *testing.T) {
	onRoutes(t, routes, func(t *testing.T, r *rig) {
		backup := r.dst.sibling("backup")
		flags := []string{"--delete", "--backup-dir", backup.arg()}
		r.write(tree{"same": "s", "dir/edited": "first", "gone/file": "deleted", "link": "-> same", "retyped": "file"})
		r.sync(flags...)
		r.remove("gone", "link", "retyped")
		r.write(tree{"dir/edited": "second", "retyped/inner": "i"})

		r.sync(append(flags, "--dry-run")...)
		testkit.Read(t, backup.view()).Expect(t, tree{})

		r.sync(flags...)
		r.expectMirrored()
		want := tree{"dir/edited": "first", "gone/file": "deleted", "link": "-> same", "retyped": "file"}
		testkit.Read(t, backup.view()).Expect(t, want)

		r.write(tree{"dir/edited": "the third"})
		r.sync(flags...)
		r.expectMirrored()
		want["dir/edited.~1~"] = "second"
		testkit.Read(t, backup.view()).Expect(t, want)
	})
}

func TestAMultipartObjectIsBackedUpOnEveryServer(t *testing.T) {
	onServers(t, servers, func(t *testing.T, kind service.S3Kind) {
		r := uploadRig(t, kind)
		r.writeRandom("large", 1, 17*mib)
		r.sync()
		r.must(os.Rename(r.src, r.Path("old")))
		r.write(tree{"large": "no longer"})
		backup := r.dst.sibling("backup")
		r.sync("--backup-dir", backup.arg())
		r.expectMirrored()
		testkit.ExpectSame(t, r.Path("old"), backup.view(), r.keeps|trees.FileTimes)
	})
}

func TestNothingIsLostWhenTheBackupFails(t *testing.T) {
	t.Parallel()
	old := tree{"edited": "old", "extra": "only copy"}
	onCases(t, map[string]func(*testing.T) *rig{
		"directory": func(t *testing.T) *rig {
			r := localRig(t)
			r.must(os.WriteFile(r.Path("backup"), []byte("not a directory"), 0o644))
			return r
		},
		"upload": func(t *testing.T) *rig {
			r := upload.open(t)
			r.hook(always(accessDenied, "CopyObject"))
			return r
		},
	}, func(t *testing.T, open func(*testing.T) *rig) {
		r := open(t)
		r.dst.write(old)
		r.write(tree{"edited": "newer"})
		if result := r.try("--delete", "--backup-dir", r.dst.sibling("backup").arg()); result.Code == 0 {
			t.Errorf("want a failure from %v", result)
		}
		r.expectHolds(old)
	})
}

func TestABackupInsideTheDestinationIsNeverDeleted(t *testing.T) {
	onRoutes(t, []route{local, upload}, func(t *testing.T, r *rig) {
		r.dst.write(tree{"extra": "only copy"})
		r.write(tree{"file": "x"})
		for range 2 {
			r.try("--delete", "--backup-dir", r.dst.arg()+"/old") // refusing is as good as sparing it
		}
		if held := testkit.Read(t, r.dst.view()); held["extra"]+held["old/extra"] != "only copy" {
			t.Errorf("the destination holds %q", held)
		}
	})
}

func TestTheWayToANewBackupDirectoryIsNotDeleted(t *testing.T) {
	onRoutes(t, []route{local, upload}, func(t *testing.T, r *rig) {
		r.dst.write(tree{"old/stale": "only copy"})
		r.write(tree{"file": "x"})
		r.try("--delete", "--backup-dir", r.dst.arg()+"/old/kept/today").Expect(0)
		held := testkit.Read(t, r.dst.view())
		if _, stays := held["old/stale"]; stays || held["old/kept/today/old/stale"] != "only copy" {
			t.Errorf("the destination holds %q", held)
		}
	})
}

func TestOverlapIsRefused(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	r.write(tree{"file": "x", "sub/inner": "y"})
	r.must(os.Symlink("src", r.Path("alias")))
	intact := unchanged(t, r.Dir)
	for _, pair := range [][2]string{
		{"src", "src"}, {"src", "./src/"}, {"src", "src/sub"}, {"src", "src/new/deeper"}, {"src/sub", "src"},
		{"src", "alias"}, {"alias", "src/sub"}, {"src", "alias/new"}, {"src", "."}, {"src", filepath.Join(r.Dir, "src/sub/..")},
	} {
		r.Run("sync", "--delete", pair[0], pair[1]).Expect(2)
	}
	intact()
	r.Run("sync", "src", "src2").Expect(0)
}
