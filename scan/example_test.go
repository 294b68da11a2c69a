package scan_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing/fstest"

	"github.com/treehaul/treehaul/scan"
)

// sampleHomes makes a small tree, which the caller removes.
func sampleHomes() string {
	root, err := os.MkdirTemp("", "homes")
	if err == nil {
		err = os.CopyFS(root, fstest.MapFS{
			"ann/film.mp4":  {Data: make([]byte, 9000)},
			"ann/notes.txt": {Data: make([]byte, 100)},
			"bob/app.log":   {Data: make([]byte, 500)},
		})
	}
	if err != nil {
		log.Fatal(err)
	}
	return root
}

func ExampleScan() {
	root := sampleHomes()
	defer func() { _ = os.RemoveAll(root) }()

	result, err := scan.Scan(context.Background(), []string{root}, scan.Options{Apparent: true, TopDirs: 10})
	fmt.Println(result.Files, "files,", result.Bytes, "bytes,", err)
	for _, dir := range result.Tree[1:] {
		fmt.Println(filepath.Base(dir.Path), dir.Bytes)
	}
	// Output:
	// 3 files, 9600 bytes, <nil>
	// ann 9100
	// bob 500
}

func ExampleScan_growth() {
	root := sampleHomes()
	defer func() { _ = os.RemoveAll(root) }()

	var snapshot bytes.Buffer
	_, _ = scan.Scan(context.Background(), []string{root}, scan.Options{Snapshot: &snapshot})
	_ = os.Truncate(filepath.Join(root, "bob", "app.log"), 70_500)

	result, err := scan.Scan(context.Background(), []string{root}, scan.Options{Since: &snapshot, Apparent: true})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, change := range result.Growth.Changes {
		fmt.Println(filepath.Base(change.Path), change.Kind, change.Bytes)
	}
	// Output: app.log grew 70000
}

func ExampleCollect() {
	root := sampleHomes()
	defer func() { _ = os.RemoveAll(root) }()

	entries, _, _ := scan.Collect(context.Background(), []string{root}, scan.Options{MinSize: 200})
	for _, entry := range entries {
		fmt.Println(filepath.Base(entry.Path), entry.Size)
	}
	// Output:
	// film.mp4 9000
	// app.log 500
}

func ExampleScanner() {
	root := sampleHomes()
	defer func() { _ = os.RemoveAll(root) }()

	scanner := &scan.Scanner{Workers: 16, OpsPerSecond: 5000, MayHang: true}
	defer scanner.Close()
	var scans sync.WaitGroup
	for _, user := range []string{"ann", "bob"} {
		scans.Go(func() {
			result, err := scanner.Scan(context.Background(), []string{filepath.Join(root, user)}, scan.Options{})
			fmt.Println(user, result.Bytes, err)
		})
	}
	scans.Wait()
	// Unordered output:
	// ann 9100 <nil>
	// bob 500 <nil>
}
