package image_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/treehaul/treehaul/image"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	build := filepath.Join(dir, "build")
	_ = os.Mkdir(build, 0o755)
	_ = os.WriteFile(filepath.Join(build, "arena.map"), []byte("walls and floors"), 0o644)

	// A registry's reference, such as "registry.example.com/game:latest", works the same.
	ref := "oci:" + filepath.Join(dir, "layout")
	opts := image.Options{Config: image.Config{Dest: "/game", Ports: []string{"7777/udp"}}}
	for _, greeting := range []string{"Welcome", "Welcome back"} {
		_ = os.WriteFile(filepath.Join(build, "motd.txt"), []byte(greeting), 0o644)
		result, err := image.Build(context.Background(), build, ref, opts)
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%d layers, %d reused\n", result.Layers, result.LayersReused)
	}
	// Output:
	// 2 layers, 0 reused
	// 2 layers, 1 reused
}
