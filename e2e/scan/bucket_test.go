//go:build linux

package scan_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

func withBucket(t *testing.T) (*testkit.CLI, *testkit.Bucket) {
	t.Parallel()
	c, b := testkit.New(t), testkit.NewBucket(t, service.Versity)
	c.Env = b.Env()
	return c, b
}

func TestPrefixIsScannedAsATree(t *testing.T) {
	c, b := withBucket(t)
	for key, size := range map[string]int{"p/a/one": 100, "p/a/b/two +%": 20, "p/empty/": 0, "p/top.log": 3, "p2/other": 1000} {
		b.Put(key, sized(size), nil)
	}
	b.Proxy.SetHook(proxy.ShuffledListings)
	for args, want := range map[string]totals{
		"":                               {Files: 3, Dirs: 4, Bytes: 123, DiskBytes: 123},
		b.URL("p/a") + " " + b.URL("p/"): {Files: 3, Dirs: 4, Bytes: 123, DiskBytes: 123},
		"--exclude b/ --exclude *.log":   {Files: 1, Dirs: 3, Bytes: 100, DiskBytes: 100},
		"--max-size 20":                  {Files: 2, Dirs: 4, Bytes: 23, DiskBytes: 23},
	} {
		if got := scanJSON(c, 0, append(strings.Fields(args), b.URL("p"))...); got.totals != want {
			t.Errorf("%s: %+v, want %+v", args, got.totals, want)
		}
	}

	c.Run("scan", "--save", "snap", b.URL("p")).Expect(0)
	b.Put("p/a/one", sized(600), nil)
	b.Delete("p/top.log")
	want := []change{{b.URL("p/a/one"), "file", "grew", 500}, {b.URL("p/top.log"), "file", "went", -3}}
	if got := scanJSON(c, 0, "--since", "snap", b.URL("p/")).Growth.Changes; !slices.Equal(got, want) {
		t.Errorf("%+v, want %+v", got, want)
	}

	if got := scanJSON(c, 1, b.URL("typo"), b.URL("p2")); got.Bytes != 1000 || !got.Partial || got.Errors[0].Path != b.URL("typo") {
		t.Errorf("a prefix without objects: %+v", got)
	}
	if r := c.Run("scan", "s3://no-such-bucket").Expect(1); !strings.Contains(r.Stderr, "no-such-bucket") || r.Stdout != "" {
		t.Error(r)
	}
}

func TestManyPagesAndCtrlC(t *testing.T) {
	c, b := withBucket(t)
	const objects = 1300
	for i := range objects {
		b.Put(fmt.Sprintf("p/%d/key %d", i%3, i), "x", nil)
	}
	if got := scanJSON(c, 0, "--save", "snap", b.URL("p")); got.Files != objects || got.Dirs != 4 {
		t.Errorf("%+v", got.totals)
	}
	before := testkit.Read(t, c.Dir)

	asked, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	ask := sync.OnceFunc(func() { close(asked) })
	first := make(chan struct{}, 1)
	first <- struct{}{}
	b.Proxy.SetHook(func(*proxy.Request) proxy.Fault {
		select {
		case <-first:
		default:
			ask()
			<-release
		}
		return proxy.Fault{}
	})
	running := c.Start("scan", "--json", "--save", "snap", "--html", "page.html", b.URL("p"))
	<-asked
	running.Signal(os.Interrupt)
	if got := testkit.JSON[report](running.Wait().Expect(130)); !got.Partial || got.Files != 1000 || len(got.Tree) != 4 {
		t.Errorf("interrupted after a page: %+v", got)
	}
	testkit.Read(t, c.Dir).Expect(t, before)
}
