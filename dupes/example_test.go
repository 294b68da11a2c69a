package dupes_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/treehaul/treehaul/dupes"
)

// pictures makes a small tree. short spells a path in it without the temporary directory.
func pictures() (dir string, short func(string) string) {
	dir, err := os.MkdirTemp("", "pictures")
	if err == nil {
		err = os.CopyFS(dir, fstest.MapFS{
			"2019/beach.jpg":  {Data: []byte("sand and sea")},
			"2019/hills.jpg":  {Data: []byte("grass")},
			"backup/img1.jpg": {Data: []byte("sand and sea")},
			"backup/img2.jpg": {Data: []byte("grass")},
			"phone/img1.jpg":  {Data: []byte("sand and sea")},
			"phone/img3.jpg":  {Data: []byte("a cat")},
		})
	}
	if err != nil {
		log.Fatal(err)
	}
	return dir, func(path string) string { return filepath.ToSlash(strings.TrimPrefix(path, dir)[1:]) }
}

func Example() {
	dir, short := pictures()
	defer func() { _ = os.RemoveAll(dir) }()

	result, err := dupes.Find(context.Background(), []string{dir}, dupes.Options{})
	if err != nil {
		fmt.Println(err)
	}
	for _, group := range result.Groups {
		fmt.Print(group.Size, " bytes:")
		for _, member := range group.Members {
			fmt.Print(" ", short(member.Path))
		}
		fmt.Println()
	}
	fmt.Println(result.ReclaimableBytes, "bytes reclaimable")
	// Output:
	// 12 bytes: 2019/beach.jpg backup/img1.jpg phone/img1.jpg
	// 17 bytes: 2019/ backup/
	// 29 bytes reclaimable
}

func ExampleMissing() {
	dir, short := pictures()
	defer func() { _ = os.RemoveAll(dir) }()

	coverage, err := dupes.Missing(context.Background(), []string{filepath.Join(dir, "phone")}, []string{dir}, dupes.Options{})
	if err != nil {
		fmt.Println(err)
	}
	for _, path := range coverage.Missing {
		fmt.Println("the only copy:", short(path))
	}
	// Output: the only copy: phone/img3.jpg
}

func ExampleReclaim() {
	dir, short := pictures()
	defer func() { _ = os.RemoveAll(dir) }()
	ctx := context.Background()

	plan, err := dupes.Reclaim(ctx, []string{dir}, dupes.Delete, dupes.ReclaimOptions{
		Protect:    []string{filepath.Join(dir, "2019")},
		JournalDir: filepath.Join(dir, "journals"),
		Confirm:    func(plan dupes.Plan) bool { return len(plan.Errors) == 0 },
	})
	if err != nil {
		fmt.Println(err)
	}
	for _, step := range plan.Steps {
		fmt.Println("deleted", short(step.Path), "and kept", short(step.Keeper))
	}
	undone, err := dupes.Undo(ctx, plan.Journal, dupes.UndoOptions{})
	fmt.Println(len(undone.Restored), "restored;", err)
	// Unordered output:
	// deleted phone/img1.jpg and kept 2019/beach.jpg
	// deleted backup/img1.jpg and kept 2019/beach.jpg
	// deleted backup/img2.jpg and kept 2019/hills.jpg
	// 3 restored; <nil>
}
