package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"

	"github.com/treehaul/treehaul/internal/testkit/trees"
)

var (
	mixedCopies  = dataset{name: "dupes-mixed-1", write: writeMixedCopies}
	equalDirs    = dataset{name: "dupes-10k-dirs-1", write: writeEqualDirs}
	millionTwins = dataset{name: "dupes-1m-1", write: writeMillionTwins}
	systemTree   = dataset{name: "usr", existing: func(scale float64) string {
		if scale < 0.1 {
			return goRoot(scale)
		}
		return "/usr"
	}}
)

// writeMixedCopies makes 3 GB, with sizes from 1 kB to 100 MB. Of the originals,
// 30% have a copy and 5% have three. Another 15% have a twin that differs in one
// byte: the first, the last or one between. One album in ten is copied whole.
func writeMixedCopies(ctx context.Context, root string, scale float64) error {
	const perAlbum = 25
	random := rand.New(rand.NewPCG(4, 0))
	for n, left := 0, scaled(3*gB, scale); left > 0 && ctx.Err() == nil; n++ {
		size := min(max(int64(40*kB*math.Exp(2*random.NormFloat64())), kB), 100*mB, scaled(3*gB, scale)/20)
		album, name := n/perAlbum, fmt.Sprintf("file-%d", n)
		elsewhere := func(i int) string {
			return filepath.Join(root, "loose", fmt.Sprint(random.IntN(100)), fmt.Sprintf("%s-%d", name, i))
		}
		paths := []string{filepath.Join(root, "albums", fmt.Sprint(album), name)}
		if album%10 == 0 {
			paths = append(paths, filepath.Join(root, "backup", fmt.Sprint(album), name))
		}
		roll := random.IntN(100)
		if roll < 50 {
			paths = append(paths, elsewhere(1))
		}
		if roll < 5 {
			paths = append(paths, elsewhere(2), elsewhere(3))
		}
		for _, path := range paths {
			if err := writeFile(path, uint64(n), size, 0o644); err != nil {
				return err
			}
			left -= size
		}
		if roll >= 35 && roll < 50 {
			if err := trees.FlipByte(paths[len(paths)-1], []int64{0, size - 1, random.Int64N(size)}[roll%3]); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func writeEqualDirs(ctx context.Context, root string, scale float64) error {
	for n := range scaled(10_000, scale) {
		for i, name := range []string{"a", "b", "c", "sub/d", "sub/e"} {
			if err := writeFile(filepath.Join(root, fmt.Sprint(n), name), uint64(i), int64(500*(i+1)), 0o644); err != nil {
				return err
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// writeMillionTwins gives every file one copy, in a directory that is otherwise
// different, so that all of them are compared and listed.
func writeMillionTwins(ctx context.Context, root string, scale float64) error {
	for n := range scaled(500_000, scale) {
		for side, perDir := range []int64{50, 47} {
			dir := n / perDir
			path := filepath.Join(root, fmt.Sprint(side), fmt.Sprint(dir/100), fmt.Sprint(dir), fmt.Sprintf("file-%d.dat", n))
			if err := trees.WriteFile(path, uint64(n), 50+n%400); err != nil {
				return err
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}
