//go:build unix

package scan_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/scan"
)

func snapshotOf(t *testing.T, paths ...string) []byte {
	var snapshot bytes.Buffer
	mustScan(t, scan.Options{Snapshot: &snapshot}, paths...)
	return snapshot.Bytes()
}

func wantChanges(t *testing.T, snapshot []byte, paths []string, want ...string) {
	t.Helper()
	var got []string
	for _, c := range mustScan(t, scan.Options{Since: bytes.NewReader(snapshot), Apparent: true}, paths...).Growth.Changes {
		got = append(got, fmt.Sprintf("%s %s %d/%d", c.Path, c.Kind, c.Bytes, c.Files))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q changed by\n%s\nwant\n%s", paths, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestGrowthIsBlamedOnTheDeepestPlaceThatExplainsIt(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Write(t, ".", testkit.Tree{
		"var/log/app/big.log": "", "var/spool/mail/": "", "home/db": sized(900), "home/same": "x",
		"tmp/old/a": sized(200), "tmp/old/b": sized(200), "kind": sized(30),
	})
	before := snapshotOf(t, ".")
	wantChanges(t, before, []string{"."})

	testkit.Must(t, errors.Join(os.RemoveAll("tmp/old"), os.Remove("kind")))
	changes := testkit.Tree{
		"var/log/app/big.log": sized(50_000), "home/db": sized(100), "home/empty": "", "kind/": "",
		"new/deep/disk.iso": sized(20_000), "new/deep/sum": sized(64),
	}
	for i := range 100 {
		changes[fmt.Sprint("var/spool/mail/", i)] = sized(100)
	}
	testkit.Write(t, ".", changes)
	wantChanges(t, before, []string{"."},
		"var/log/app/big.log grew 50000/1", "new/deep/disk.iso appeared 20000/1", "var/spool/mail grew 10000/100",
		"home/db shrank -800/1", "tmp/old went -400/2", "new appeared 64/1", "kind went -30/1", "home/empty appeared 0/1", "kind appeared 0/0")
	wantChanges(t, before, []string{"var/log", "new/deep/sum"}, "var/log/app/big.log grew 50000/1", "new/deep/sum appeared 64/1")
}

func TestChangesAddUpToTheDifferenceInTotals(t *testing.T) {
	random := randomTree(t, 3)
	for round := range 8 {
		var snapshot bytes.Buffer
		before := mustScan(t, scan.Options{Snapshot: &snapshot}, random.Dir)
		_, err := random.Mutate(5 * round)
		testkit.Must(t, err)
		apparent := round%2 == 1
		now := mustScan(t, scan.Options{Since: &snapshot, Apparent: apparent}, random.Dir)
		g := now.Growth
		rest := map[bool]int64{true: g.Bytes, false: g.DiskBytes}[apparent]
		for _, change := range g.Changes {
			rest -= change.Bytes
		}
		if rest != 0 || g.Files != now.Files-before.Files || g.Bytes != now.Bytes-before.Bytes ||
			g.DiskBytes != now.DiskBytes-before.DiskBytes || round == 0 && len(g.Changes) > 0 {
			t.Errorf("round %d: from %+v to %+v, with %d unexplained: %+v", round, before.Totals, now.Totals, rest, g)
		}
	}
}

func TestRootsAreMatchedByTheirRealPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Write(t, ".", testkit.Tree{"a/f": "1", "b/f": "22", "b/g": "22", "c/f": "333", "d/f": "4444", "alias": "-> a"})
	several, one := snapshotOf(t, "a", "b", "c"), snapshotOf(t, "c")
	wantChanges(t, several, []string{"alias"})
	wantChanges(t, one, []string{"d"}, "d/f grew 1/1")
	if _, err := scan.Scan(t.Context(), []string{"d"}, scan.Options{Since: bytes.NewReader(several)}); !errors.Is(err, scan.ErrRefused) {
		t.Errorf("comparing unrelated paths: %v", err)
	}
	testkit.Must(t, os.RemoveAll("b"))
	if g := mustScan(t, scan.Options{Since: bytes.NewReader(several)}, "c", "a").Growth; g.Bytes != -4 || g.Changes[0].Kind != scan.Went {
		t.Errorf("after a root went: %+v", g)
	}
}

func TestAnyDamageToASnapshotIsRefusedOrHarmless(t *testing.T) {
	root := t.TempDir()
	testkit.Write(t, root, testkit.Tree{"a/f": "1", "b/g": "22"})
	whole := snapshotOf(t, root)
	try := func(what string, data []byte, mayPass bool) {
		result, err := scan.Scan(t.Context(), []string{root}, scan.Options{Since: bytes.NewReader(data)})
		if !errors.Is(err, scan.ErrRefused) && (!mayPass || err != nil || len(result.Growth.Changes) > 0) {
			t.Errorf("%s: %v, %+v", what, err, result.Growth)
		}
	}
	for i := range whole {
		try(fmt.Sprint("cut at ", i), whole[:i], false)
		flipped := slices.Clone(whole)
		flipped[i] ^= 1 << (i % 8)
		try(fmt.Sprint("bit flipped at ", i), flipped, true) // zstd's header has bits that mean nothing
	}
	try("doubled", slices.Concat(whole, whole), false)

	newer := bytes.Replace(whole, []byte("snapshot 1\n"), []byte("snapshot 2\n"), 1)
	if _, err := scan.Scan(t.Context(), []string{root}, scan.Options{Since: bytes.NewReader(newer)}); !strings.Contains(fmt.Sprint(err), "newer treehaul") {
		t.Errorf("a later version: %v", err)
	}
}
