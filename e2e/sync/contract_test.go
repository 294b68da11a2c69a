package sync_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// sample has sampleEntries entries that are not directories.
var sample = tree{
	"README":              "read me",
	"empty-file":          "",
	"bin/run":             "#!/bin/sh\n",
	"a/b/c/d/e/deep.json": "{}",
	"private/key":         "secret",
	"link":                "-> README",
	"a/dangling":          "-> /no/such/place",
	"a/to-directory":      "-> b",
	"vacant/within/":      "",
}

const sampleEntries = 8

func (r *rig) writeSample() {
	r.write(sample)
	for name, mode := range map[string]fs.FileMode{"bin/run": 0o755, "private": 0o700, "private/key": 0o600} {
		r.must(os.Chmod(r.path(name), mode))
	}
	r.must(os.Chtimes(r.path("README"), time.Time{}, time.Unix(1_234_567_890, 123_456_789)))
}

func TestFirstSyncCopiesEverythingAndTheSecondNothing(t *testing.T) {
	onRoutes(t, routes, func(t *testing.T, r *rig) {
		r.writeSample()
		sourceIsIntact := unchanged(t, r.src)
		r.sync().expect(counts{Created: sampleEntries})
		testkit.ExpectSame(t, r.src, r.dst.view(), r.keeps|trees.FileTimes)
		r.sync().expect(counts{Unchanged: sampleEntries}).expectSent(0)
		r.ForgetCache()
		r.expectSettled()
		r.expectSettled("--rehash")
		r.expectMirrored()
		sourceIsIntact()
	})
}

func TestFilesOfEverySizeArrive(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		sizes := map[string]int64{"0": 0, "1": 1, "page": 4096, "odd": 256*kib + 1, "part": 16 * mib, "parts": 16*mib + 1}
		var total int64
		for name, size := range sizes {
			r.writeRandom(name, uint64(size), size)
			total += size
		}
		r.sync("--verify").expect(counts{Created: len(sizes)}).expectSent(total)
		r.expectMirrored()
		r.expectSettled()
	})
}

func TestOnlyWhatChangedIsSent(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.write(tree{"same": "same", "grows": "12", "shrinks": "123456", "emptied": "x"})
		r.sync()
		r.write(tree{"grows": "12345", "shrinks": "abc", "emptied": "", "dir/new": "new one"})
		r.sync().expect(counts{Created: 1, Updated: 3, Unchanged: 1}).expectSent(5 + 3 + 7)
		r.expectMirrored()
	})
}

func TestEditThatKeepsSizeAndMtimeIsMended(t *testing.T) {
	t.Parallel()
	onCasesAndRoutes(t, map[string]func(*rig){
		"in the source":      func(r *rig) { r.must(trees.FlipByte(r.path("file"), 3)) },
		"in the destination": func(r *rig) { r.dst.tamper("file") },
	}, func(_ *testing.T, r *rig, edit func(*rig)) {
		r.write(tree{"file": "content", "other": "other"})
		r.sync()
		edit(r) // at once, within the clock's tick if the machine is fast
		r.sync().expect(counts{Updated: 1, Unchanged: 1})
		r.expectMirrored()

		letCacheTrust()
		r.expectSettled()
		edit(r)
		r.sync().expect(counts{Updated: 1, Unchanged: 1})
		r.expectMirrored()
	})
}

// letCacheTrust waits until the files are old enough for the cache to vouch for them.
func letCacheTrust() { time.Sleep(100 * time.Millisecond) }

func onCasesAndRoutes[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, *rig, Case)) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, routes, func(t *testing.T, r *rig) { test(t, r, c) })
		})
	}
}

func TestNewMtimesAloneSendNothing(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.writeSample()
		r.sync()
		r.touchAll()
		r.ForgetCache()
		r.expectSettled()
		r.expectMirrored()
	})
}

func TestNewModeIsAnUpdateWithoutContent(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.write(tree{"dir/tool": "#!/bin/sh\n", "other": "x"})
		r.sync()
		for _, mode := range []fs.FileMode{0o700, 0o755} {
			r.must(os.Chmod(r.path("dir/tool"), mode))
			r.must(os.Chmod(r.path("dir"), mode))
			r.sync().expect(counts{Updated: 1, Unchanged: 1}).expectSent(0)
			r.expectMirrored()
		}
	})
}

func TestWhatOthersRemovedIsRestored(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.writeSample()
		r.sync()
		r.dst.remove("bin/run")
		r.dst.remove("link")
		r.sync().expect(counts{Created: 2, Unchanged: sampleEntries - 2})
		r.expectMirrored()
	})
}

func TestTrailingSlashesMeanNothing(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		r.write(tree{"dir/file": "x"})
		r.stage()
		for _, slashes := range [][2]string{{"/", ""}, {"", "/"}, {"/", "/"}} {
			r.Run("sync", r.source+slashes[0], r.dst.arg()+slashes[1]).Expect(0)
			r.expectMirrored()
		}
	})
}

func TestAnEntryChangesItsType(t *testing.T) {
	t.Parallel()
	onCasesAndRoutes(t, map[string]struct{ from, to tree }{
		"file to directory":       {tree{"x": "file"}, tree{"x/inner": "file"}},
		"file to empty directory": {tree{"x": "file"}, tree{"x/": ""}},
		"file to symlink":         {tree{"x": "target"}, tree{"x": "-> target"}},
		"symlink to file":         {tree{"x": "-> target"}, tree{"x": "target"}},
		"symlink to directory":    {tree{"x": "-> ."}, tree{"x/inner": "file"}},
		"symlink to another":      {tree{"x": "-> one"}, tree{"x": "-> two"}},
		"empty directory to file": {tree{"x/": ""}, tree{"x": "file"}},
	}, func(_ *testing.T, r *rig, c struct{ from, to tree }) {
		r.write(c.from)
		r.sync()
		r.remove("x")
		r.write(c.to)
		r.sync()
		r.expectMirrored()
	})
}

func TestOddNamesKeepTheirBytes(t *testing.T) {
	onRoutes(t, routes, func(_ *testing.T, r *rig) {
		files := tree{}
		for _, name := range []string{
			"caf\u00e9", "cafe\u0301", "CASE", "case", "a b", "a+b", "a%20b", "100%", "q?x=1&y#z", "<&>'\"", `back\slash`,
			"tab\there", "new\nline", " lead", "trail ", "dot.", "...", "-rf", "*", "日本語/🚚", strings.Repeat("n", 255),
		} {
			files[name] = "content of " + name
		}
		r.write(files)
		r.sync().expect(counts{Created: len(files)})
		r.expectMirrored()
		r.expectSettled("--delete")

		for name := range maps.Keys(files) {
			r.remove(name)
		}
		r.write(tree{"last": "x"})
		r.sync("--delete").expect(counts{Created: 1, Deleted: len(files)})
		r.expectMirrored()
	})
}

func TestABadCacheCostsOnlyTime(t *testing.T) {
	t.Parallel()
	damage := func(edit func([]byte) []byte) func(*rig) {
		return func(r *rig) {
			for name, content := range testkit.Read(r.t, r.CacheDir) {
				if !strings.HasSuffix(name, "/") {
					r.must(os.WriteFile(filepath.Join(r.CacheDir, name), edit([]byte(content)), 0o600))
				}
			}
		}
	}
	onCasesAndRoutes(t, map[string]func(*rig){
		"noise":     damage(func(data []byte) []byte { return trees.Bytes(1, len(data)) }),
		"truncated": damage(func(data []byte) []byte { return data[:len(data)*2/3] }),
		"unusable": func(r *rig) {
			r.ForgetCache()
			r.must(os.WriteFile(r.CacheDir, []byte("not a directory"), 0o600))
		},
	}, func(_ *testing.T, r *rig, spoil func(*rig)) {
		r.writeSample()
		r.sync()
		letCacheTrust()
		r.sync()
		spoil(r)
		r.must(trees.FlipByte(r.path("README"), 0))
		r.sync().expect(counts{Updated: 1, Unchanged: sampleEntries - 1})
		r.expectMirrored()
	})
}
