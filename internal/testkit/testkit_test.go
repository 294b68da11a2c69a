package testkit_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// SeaweedFS, which is slow to start, is left to the end-to-end tests.
func TestServersStoreObjects(t *testing.T) {
	for _, kind := range []service.S3Kind{service.Versity, service.Rclone} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			const key = "dir/a b+c%"
			bucket := testkit.NewBucket(t, kind)
			bucket.Put(key, "hello", map[string]string{"mode": "100644"})
			if content, metadata := bucket.Get(key); content != "hello" || metadata["mode"] != "100644" {
				t.Errorf("got %q with %v", content, metadata)
			}
			if keys := bucket.Keys("dir/"); !slices.Equal(keys, []string{key}) {
				t.Errorf("listed %q", keys)
			}
		})
	}
}

func TestReadReturnsWhatWriteWrote(t *testing.T) {
	dir := testkit.TempDir(t)
	tree := testkit.Tree{"a/b/file": "text", "a/empty/": "", "link": "-> a/b", "nothing": ""}
	testkit.Write(t, dir, tree)
	testkit.Read(t, dir).Expect(t, tree)
}

func TestTmpfsFillsUp(t *testing.T) {
	dir := filepath.Join(testkit.TempDir(t), "mnt")
	testkit.MountTmpfs(t, dir, 1<<20)
	if err := os.WriteFile(filepath.Join(dir, "big"), make([]byte, 2<<20), 0o644); err == nil {
		t.Error("2 MiB fitted in 1 MiB")
	}
}

func TestExFATIgnoresCase(t *testing.T) {
	dir := filepath.Join(testkit.TempDir(t), "mnt")
	testkit.MountExFAT(t, dir)
	testkit.Write(t, dir, testkit.Tree{"name": "text"})
	_, err := os.Stat(filepath.Join(dir, "NAME"))
	testkit.Must(t, err)
}
