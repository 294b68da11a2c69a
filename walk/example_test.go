package walk_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"
	"sync/atomic"
	"testing/fstest"

	"github.com/treehaul/treehaul/walk"
)

// sampleProject makes a small tree, which the caller removes.
func sampleProject() string {
	root, err := os.MkdirTemp("", "project")
	if err == nil {
		err = os.CopyFS(root, fstest.MapFS{
			"main.go":     {Data: []byte("package main\n")},
			"lib/lib.go":  {Data: []byte("package lib\n")},
			"lib/NOTES":   {Data: []byte("none\n")},
			".git/config": {},
		})
	}
	if err != nil {
		log.Fatal(err)
	}
	return root
}

func ExampleWalkDir() {
	root := sampleProject()
	defer func() { _ = os.RemoveAll(root) }()

	var files atomic.Int64 // the function runs on several goroutines
	err := walk.WalkDir(context.Background(), root, walk.Options{}, func(_ string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.Name() == ".git":
			return fs.SkipDir
		case d.Type().IsRegular():
			files.Add(1)
		}
		return nil
	})
	fmt.Println(files.Load(), err)
	// Output: 3 <nil>
}

func ExampleWalk() {
	root := sampleProject()
	defer func() { _ = os.RemoveAll(root) }()

	var bytes atomic.Int64
	opts := walk.Options{Filter: walk.Filter{Include: []string{"*.go"}}}
	err := walk.Walk(context.Background(), root, opts, func(e walk.Entry) error {
		if e.Mode().IsRegular() {
			bytes.Add(e.Size())
		}
		return nil
	})
	fmt.Println(bytes.Load(), err)
	// Output: 25 <nil>
}
