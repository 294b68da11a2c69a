package inventory_test

import (
	"encoding/csv"
	"os"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

func TestRoundReportAndHistory(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.write(testkit.Tree{"ann/big/f": "1234567890", "ann/small/f": "1", "bob/f": "123", "nil/": ""})
		expect(t, "add", r.run(0, "add", "ann", "./bob/", "bob", "nil").Stdout, "added 3 roots\n")
		expect(t, "status", r.status(), status{Roots: 3, Backlog: 3})
		expect(t, "roots in a report before any scan", len(r.roots("report")), 0)
		says(t, r.run(0, "report"), "left out 3 roots with no result")
		says(t, r.run(0, "status"), "no worker is running")
		r.run(0, "work", "--once")
		r.run(0, "work", "--once")
		expect(t, "scans after a round with nothing due", r.scans(), 3)
		expect(t, "status", r.status(), status{Roots: 3})
		largest := r.history("ann")[0].Largest
		if len(largest) != 2 || largest[0].Path != "big" || largest[0].Bytes != 10 {
			t.Errorf("largest directories: %+v", largest)
		}

		for _, name := range []string{"bob/g", "bob/h"} {
			r.write(testkit.Tree{name: "12"})
			r.again(0, "bob")
		}
		bySize := r.roots("report", "--quota", "7")
		if ann, bob := bySize[0], bySize[1]; ann.Path != r.Path("ann") || *ann.Files != 2 || *ann.Bytes != 11 || !ann.OverQuota || ann.GrowthBytes != nil || bob.OverQuota {
			t.Errorf("by size: %+v", bySize)
		}
		expect(t, "growth in the last scan", *r.roots("report", "--by", "growth")[0].GrowthBytes, 2)
		expect(t, "growth in a day", *r.roots("report", "--by", "growth", "--since", "1d")[0].GrowthBytes, 4)
		says(t, r.run(0, "report", "--since", "1d"), "for 1 root no scan is as old")
		for command, lines := range map[string]int{"report": 4, "list": 4, "status": 2, "history bob": 4} {
			rows, err := csv.NewReader(strings.NewReader(r.run(0, append(strings.Fields(command), "--csv")...).Stdout)).ReadAll()
			if err != nil || len(rows) != lines {
				t.Errorf("%s as CSV: %v, %q", command, err, rows)
			}
		}

		r.again(0, "bob", "--keep-scans", "2")
		if kept := r.history("bob"); len(kept) != 2 || kept[0].Number != 4 {
			t.Errorf("kept %+v", kept)
		}
		r.run(2, "remove", "bob", "nobody")
		expect(t, "remove", r.run(0, "remove", "bob").Stdout, "removed 1 root\n")
		expect(t, "scans after remove", r.scans(), 2)
	})
}

func TestIntervalIsKeptAndChanged(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.users(1, 1)
		r.run(0, "add", "--children", "users", "--every", "7d")
		r.run(0, "work", "--once")
		expect(t, "add again", r.run(0, "add", "--children", "users").Stdout, "added 0 roots\n")
		expect(t, "interval", r.roots("list")[0].EverySeconds, 7*24*3600)
		r.run(0, "add", "--children", "users", "--every", "1s")
		eventually(t, "the root is stale", func() bool { return r.status().Stale == 1 })
		r.worker()
		eventually(t, "it is scanned again and again", func() bool { return r.scans() >= 3 })
	})
}

func TestHourlyRoundsScanAnHourlyRootEachTime(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.users(3, 1)
		r.run(0, "add", "--children", "users", "--every", "1h")
		r.run(0, "work", "--once")
		// The next round starts an hour after this one did, which was before any scan.
		expect(t, "roots due by then", r.count(`SELECT COUNT(*) FROM inventory_roots
			WHERE kind = 'root' AND due_at - (SELECT MIN(started_at) FROM inventory_scans) BETWEEN 50 * 60000 AND 59 * 60000`), 3)
	})
}

func TestAnotherProgramsDatabaseIsLeftAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.write(testkit.Tree{"inventory.db": ""})
		for _, line := range []string{"status", "report", "work --once", "remove a"} {
			says(t, r.run(2, strings.Fields(line)...), "holds no inventory")
		}
	})
}

func TestFormatFlagBeatsVariable(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.run(0, "add", "a")
	r.Env = append(r.Env, "TREEHAUL_FORMAT=csv")
	expect(t, "roots in JSON", r.status().Roots, 1)
	r.Env = append(r.Env, "TREEHAUL_JSON=1")
	expect(t, "CSV", r.run(0, "list", "--csv").Stdout[:11], "path,state,")
}

func TestMissingRootIsNeverEmpty(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.write(testkit.Tree{"ann/f": "123", "file": "x"})
		r.run(0, "add", "ann")
		r.run(0, "work", "--once")
		testkit.Must(t, os.Rename(r.Path("ann"), r.Path("away")))
		r.again(1, "ann", "--keep-scans", "1")
		first := r.roots("list")[0]
		r.run(0, "work", "--once") // the retry is not due yet
		r.again(1, "ann", "--keep-scans", "1")
		second := r.roots("list")[0]
		if wait := second.DueAt.Sub(first.DueAt); second.Failures != 2 || wait.Seconds() < 30 || !strings.Contains(second.Error, "no such file") {
			t.Errorf("after %+v came %+v", first, second)
		}
		if scans := r.history("ann"); len(scans) != 2 || scans[0].State != "failed" || scans[0].Files != nil || *scans[1].Bytes != 3 {
			t.Errorf("history: %+v", scans)
		}
		expect(t, "bytes in the report", *r.roots("report")[0].Bytes, 3)
		testkit.Must(t, os.Rename(r.Path("away"), r.Path("ann")))
		r.again(0, "ann")
		r.run(0, "add", "file")
		r.run(1, "work", "--once")
		expect(t, "status", r.status(), status{Roots: 2, Failed: 1})
	})
}

func TestUnreadableRoots(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.write(testkit.Tree{"u/locked/f": "1", "u/part/f": "12", "u/part/locked/f": "1", "u/unseen/locked/f": "1"})
	r.DropRoot()
	for _, dir := range []string{"u/locked", "u/part/locked", "u/unseen/locked"} {
		testkit.Must(t, os.Chmod(r.Path(dir), 0))
	}
	r.run(0, "add", "--children", "u")
	r.run(1, "work", "--once")
	expect(t, "status", r.status(), status{Roots: 3, Failed: 2, Incomplete: 1})
	if part := r.history("u/part")[0]; *part.Bytes != 2 || part.Errors[0].Path != r.Path("u/part/locked") {
		t.Errorf("%+v", part)
	}
}

func TestEmptiedRootKeepsItsSnapshot(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.Env = append(r.Env, "TREEHAUL_LISTINGS=listings")
		r.write(testkit.Tree{"ann/f": "12345"})
		r.run(0, "add", "ann")
		r.run(0, "work", "--once")
		growth := func() int64 {
			scanned := r.Run("scan", "--json", "--apparent", "--since", r.roots("list")[0].Snapshot, "ann").Expect(0)
			return testkit.JSON[struct{ Growth struct{ Bytes int64 } }](scanned).Growth.Bytes
		}
		testkit.Must(t, os.Remove(r.Path("ann/f")))
		for range 2 {
			r.again(0, "ann")
			expect(t, "status", r.status(), status{Roots: 1, Emptied: 1})
			expect(t, "growth since the snapshot", growth(), -5)
		}
		r.run(0, "rescan", "--accept-empty", "ann")
		r.run(0, "work", "--once")
		expect(t, "status", r.status(), status{Roots: 1})
		expect(t, "growth since the snapshot", growth(), 0)
	})
}

func TestChildrenComeAndGo(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.write(testkit.Tree{"u/a/f": "1", "u/b/f": "1", "u/file": "1", "u/link": "-> a"})
		r.run(0, "add", "--children", "u")
		r.run(0, "work", "--once")
		move := func(from, to string) { testkit.Must(t, os.Rename(r.Path(from), r.Path(to))) }
		move("u/b", "u/c")
		r.run(0, "work", "--once")
		if roots := r.roots("report"); len(roots) != 2 || roots[1].Path != r.Path("u/c") {
			t.Errorf("after a rename: %+v", roots)
		}

		move("u", "away")
		r.run(1, "work", "--once")
		expect(t, "with the parent missing", r.status(), status{Roots: 2, Failed: 1})
		r.write(testkit.Tree{"u/": ""})
		r.run(1, "work", "--once")
		expect(t, "with the parent empty", r.status(), status{Roots: 2, Failed: 1})

		move("away/c", "u/b")
		r.run(0, "work", "--once")
		expect(t, "scans of a child that came back", len(r.history("u/b")), 2)
		r.run(0, "remove", "u")
		expect(t, "rows left", r.count("SELECT COUNT(*) FROM inventory_roots")+r.scans(), 0)
	})
}

func TestChildThatWentWhileDueIsNoFailure(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.users(20, 1)
		r.run(0, "add", "--children", "users")
		testkit.Must(t, os.RemoveAll(r.Path("users/u0")))
		r.run(0, "work", "--once")
		r.expectOneScanEach(19, 1)
	})
}

func TestOddNames(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		names := []string{"u/a\xff", `u/a\xff`, "u/line\nbreak", `u/it's, "x"`, "u/\x1b[31m"}
		for _, name := range names {
			r.write(testkit.Tree{name + "/d\xfe/f": "1"})
		}
		r.run(0, "add", "--children", "u")
		r.run(0, "work", "--once")
		for _, name := range names {
			expect(t, name, *r.history(name)[0].Files, 1)
		}
		expect(t, "exact bytes", string(r.roots("list")[2].PathBase64), r.Path(names[0]))
		expect(t, "an escape reaches the terminal", strings.Contains(r.run(0, "report").Stdout, "\x1b"), false)
	})
}

func TestPrefixesAndListingsInS3(t *testing.T) {
	t.Parallel()
	r, b := newRig(t, ""), testkit.NewBucket(t, service.Versity)
	r.Env = append(append(r.Env, b.Env()...), "TREEHAUL_LISTINGS="+b.URL("listings"))
	b.Put("u/ann/d/f", "12345", nil)
	b.Put("u/b b+/f", "1", nil)
	b.Put("u/loose", "1", nil)
	expect(t, "add", r.run(0, "add", "--children", b.URL("u/")).Stdout, "added 2 roots\n")
	r.run(0, "work", "--once")
	roots := r.roots("list")
	if *roots[0].Bytes != 5 || *roots[1].Bytes != 1 || roots[1].Path != b.URL("u/b b+") {
		t.Errorf("%+v", roots)
	}
	snapshot, _ := b.Get(strings.TrimPrefix(roots[0].Snapshot, b.URL("")))
	r.write(testkit.Tree{"ann.snap": snapshot})
	b.Put("u/ann/g", "12", nil)
	scanned := r.Run("scan", "--json", "--since", "ann.snap", roots[0].Path).Expect(0)
	expect(t, "growth", testkit.JSON[struct{ Growth struct{ Bytes int64 } }](scanned).Growth.Bytes, 2)

	r.run(0, "add", "s3://no-such-bucket/x", b.URL("nothing"))
	r.run(1, "work", "--once")
	expect(t, "status", r.status(), status{Roots: 4, Failed: 2})
}

func TestListOfRootsAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.write(testkit.Tree{"a/": "", "b c/": "", "d /": "", "list": "\ufeff# users\r\n a \r\n\r\n\"b c/\"\r\nd \r\na", "titled": "a\nUser directories\n"})
	says(t, r.run(0, "add", "--from", os.DevNull), "lists no path")
	says(t, r.run(2, "add", "--from", "titled"), `titled, line 2: "User directories"`)
	if added := r.run(0, "add", "--from", "list"); added.Stdout != "added 3 roots\n" || added.Stderr != "" {
		t.Error(added)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.run(2, "status")
	if _, err := os.Stat(r.db); err == nil {
		t.Error("status made a database")
	}
	r.run(0, "add", "a")
	for _, line := range []string{
		"add", "add b --every 0", "add b --every 5", "add b s3://", "add b https://host/x", "add b --from missing", "add b --db mysql://host/x",
		"rescan b", "history b", "report --by age", "report --json --csv", "work --keep-scans 0", "work --listen nonsense", "stat",
	} {
		r.run(2, strings.Fields(line)...)
	}
	expect(t, "status", r.status(), status{Roots: 1, Backlog: 1})
	r.count("INSERT INTO inventory_migrations (version) VALUES (999) RETURNING version")
	expect(t, "a newer schema is explained", strings.Contains(r.run(2, "list").Stderr, "upgrade treehaul"), true)
}
