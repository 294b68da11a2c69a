//go:build unix

package compat_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// The sample is the .treehaul/ of a prefix with these objects.
var (
	bigContent    = string(trees.Bytes(1, 9<<20))
	prefixObjects = map[string]struct{ content, mode string }{
		"big.pak": {bigContent, "100644"}, "bin/run": {"#!/bin/sh\n", "100755"}, "latest": {"bin/run", "120777"}, "saves/": {"", "40700"},
	}
	prefixTree = testkit.Tree{"big.pak": bigContent, "bin/run": "#!/bin/sh\n", "latest": "-> bin/run", "saves/": ""}
)

func withSamplePrefix(t *testing.T) (*testkit.CLI, *testkit.Bucket) {
	c, bucket := testkit.New(t), testkit.NewBucket(t, service.Versity)
	c.Env = bucket.Env()
	for key, object := range prefixObjects {
		bucket.Put("v1/"+key, object.content, map[string]string{"mode": object.mode, "mtime": "1700000000.25"})
	}
	for key, content := range testkit.Read(t, "testdata/prefix-v1") {
		bucket.Put("v1/.treehaul/"+key, content, nil)
	}
	return c, bucket
}

func TestPrefixV1ComesBackWhole(t *testing.T) {
	c, bucket := withSamplePrefix(t)
	if r := c.Run("sync", bucket.URL("v1"), "tree").Expect(0); r.Stderr != "" {
		t.Error(r)
	}
	testkit.Read(t, c.Path("tree")).Expect(t, prefixTree)
	for name, perm := range map[string]os.FileMode{"big.pak": 0o644, "bin/run": 0o755, "saves": 0o700} {
		info, err := os.Stat(c.Path("tree/" + name))
		testkit.Must(t, err)
		if info.Mode().Perm() != perm || !info.ModTime().Equal(time.Unix(1700000000, 250e6)) {
			t.Errorf("%s: mode %v, mtime %v", name, info.Mode(), info.ModTime())
		}
	}
}

// Only the manifest leads to the chunk list, and only the same chunker finds its chunks again.
func TestPrefixV1StillGivesDeltas(t *testing.T) {
	c, bucket := withSamplePrefix(t)
	testkit.Write(t, c.Path("tree"), testkit.Tree{"big.pak": "an older start" + bigContent})
	sent := testkit.JSON[struct {
		Bytes int64 `json:"bytes_sent"`
	}](c.Run("sync", "--json", bucket.URL("v1"), "tree").Expect(0))
	if sent.Bytes > 1<<20 {
		t.Errorf("fetched %d bytes", sent.Bytes)
	}
	testkit.Read(t, c.Path("tree")).Expect(t, prefixTree)
}

func TestNewerManifestIsRefused(t *testing.T) {
	c, bucket := withSamplePrefix(t)
	manifest, _ := bucket.Get("v1/.treehaul/manifest")
	bucket.Put("v1/.treehaul/manifest", strings.Replace(manifest, "manifest 1", "manifest 999", 1), nil)
	if r := c.Run("sync", bucket.URL("v1"), "tree").Expect(2); !strings.Contains(r.Stderr, "newer treehaul") {
		t.Error(r)
	}
}
