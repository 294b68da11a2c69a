package digest

import (
	"os"
	"testing"
)

func FuzzCacheFile(f *testing.F) {
	dir, key := f.TempDir(), KeyOf("fact")
	cache := OpenCache(dir, false, "scope")
	cache.Add(key, Of([]byte("content")))
	cache.Save(true)
	valid, err := os.ReadFile(cache.path)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(valid)
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(cache.path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if sum, found := OpenCache(dir, false, "scope").Lookup(key); found && sum != Of([]byte("content")) {
			t.Fatalf("a damaged cache gave the digest %s", sum)
		}
	})
}
