package mirror_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/treehaul/treehaul/mirror"
	"github.com/treehaul/treehaul/walk"
)

func ExampleSync() {
	dir, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(dir) }()
	src, dst := filepath.Join(dir, "build"), filepath.Join(dir, "backup")
	_ = os.CopyFS(src, fstest.MapFS{"bin/server": {Data: []byte("v1")}, "debug.log": {Data: []byte("noise")}})

	opts := mirror.Options{Filter: walk.Filter{Exclude: []string{"*.log"}}, CacheDir: filepath.Join(dir, "cache")}
	for range 2 {
		result, err := mirror.Sync(context.Background(), src, dst, opts)
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(result.Created, "created,", result.Unchanged, "unchanged,", result.BytesSent, "bytes sent")
	}
	// Output:
	// 1 created, 0 unchanged, 2 bytes sent
	// 0 created, 1 unchanged, 0 bytes sent
}
