package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

var (
	layersPushed = &metric{"layers pushed", formatCount}
	bytesPushed  = &metric{"pushed", formatBytes}
)

// Every measured run here starts from an empty cache.
func imageSuite() []benchCase {
	return []benchCase{
		firstImage("image-first", "build an image and push it", build1GB, 2, 4),
		firstImage("image-text", "the same, of files that compress", goInstallation, 0, 0),
		nextImage("image-touched", "push again with every mtime new", 0, 0, touchAll),
		nextImage("image-edit", "push again with one small file edited", 2, 10, changeSmall(1, editFile)),
		nextImage("image-add", "push again with one small file added", 2, 10, changeSmall(1, addBeside)),
		nextImage("image-remove", "push again with one small file removed", 2, 10, changeSmall(1, os.Remove)),
		nextImage("image-twenty", "push again with twenty small files edited", 12, 0, changeSmall(20, editFile)),
		{
			name: "image-memory", title: "build a big image and push it", data: []dataset{build4GB}, maxRounds: 1,
			setup: func(e *env) ([]contender, error) {
				run := func(t *trial) error { return t.pushImage(treehaulImage, e.path(build4GB), nil) }
				return []contender{{name: "treehaul", limits: []limit{{peakMemory, 256 * mB}}, run: run}}, nil
			},
		},
	}
}

// An imageBuilder returns the command that pushes src, as /app, to ref.
type imageBuilder func(t *trial, src, ref string) (command, error)

func treehaulImage(t *trial, src, ref string) (command, error) {
	return t.treehaul("image", src, ref), nil
}

// craneFile is crane's usual way. Making the tar is off the clock.
func craneFile(t *trial, src, ref string) (command, error) {
	file := t.join("layer.tar")
	return program("crane", "append", "--oci-empty-base", "-f", file, "-t", ref), t.prepare(program("tar", "-C", src, "--transform", `s,^\.,app,S`, "-cf", file, "."))
}

// cranePipe streams the tar, which is crane's fastest way: from a file it compresses twice.
func cranePipe(_ *trial, src, ref string) (command, error) {
	const script = `tar -C "$1" --transform 's,^\.,app,S' -c . | crane append --oci-empty-base -f - -t "$2"`
	return program("sh", "-c", script, "sh", src, ref), nil
}

// buildahCopy is a Containerfile with one COPY, in new storage.
func buildahCopy(t *trial, src, ref string) (command, error) {
	dir, err := os.MkdirTemp(t.dir, "buildah")
	if err != nil {
		return command{}, err
	}
	env, err := service.ContainersEnv(dir, "overlay")
	env = append(env, "STORAGE_OPTS=overlay.skip_mount_home=true")
	file := filepath.Join(dir, "Containerfile")
	const script = `buildah build -q --isolation chroot -f "$3" -t "$2" "$1" && buildah push -q --tls-verify=false "$2"`
	return program("sh", "-c", script, "sh", src, ref, file).with(env...), errors.Join(err, os.WriteFile(file, []byte("FROM scratch\nCOPY . /app\n"), 0o644))
}

func imageContenders(own contender, crane, buildah contender, run func(*trial, imageBuilder) error) []contender {
	own.name, own.run = "treehaul", func(t *trial) error { return run(t, treehaulImage) }
	crane.name, crane.needs, crane.run = "crane append -f -", "crane", func(t *trial) error { return run(t, cranePipe) }
	buildah.name, buildah.needs, buildah.run = "buildah", "buildah", func(t *trial) error { return run(t, buildahCopy) }
	return []contender{own, crane, buildah}
}

func firstImage(name, title string, data dataset, overCrane, overBuildah float64) benchCase {
	return benchCase{name: name, title: title, data: []dataset{data}, setup: func(e *env) ([]contender, error) {
		run := func(t *trial, build imageBuilder) error { return t.pushImage(build, e.path(data), nil) }
		fromFile := contender{name: "crane append -f FILE", needs: "crane", speedup: overCrane, once: true, run: func(t *trial) error { return run(t, craneFile) }}
		return append(imageContenders(contender{}, contender{speedup: overCrane}, contender{speedup: overBuildah, once: true}, run), fromFile), nil
	}}
}

// nextImage may push percent of the tree. The peers push it all every time, so one run of each is
// enough, and none where no speed is asked for.
func nextImage(name, title string, percent int64, speedup float64, change func(*trial, string) error) benchCase {
	return benchCase{name: name, title: title, data: []dataset{build1GB}, setup: func(e *env) ([]contender, error) {
		own := contender{limits: []limit{{bytesPushed, scaled(gB, e.opts.scale) * percent / 100}}}
		peer := contender{speedup: speedup, once: true}
		all := imageContenders(own, peer, peer, func(t *trial, build imageBuilder) error {
			src, err := t.stage(build1GB)
			if err != nil {
				return err
			}
			return t.pushImage(build, src, change)
		})
		if speedup == 0 {
			return all[:1], nil
		}
		return all, nil
	}}
}

// pushImage measures a push to a new registry; with change, the push after it.
func (t *trial) pushImage(build imageBuilder, src string, change func(*trial, string) error) error {
	registry, err := service.StartRegistry(t.ctx, t.join("registry"), false)
	if err != nil {
		return err
	}
	t.servers["docker-registry"] = true
	t.cleanup(func() error {
		registry.Stop()
		return nil
	})
	ref := registry.Host + "/bench:latest"
	if change != nil {
		first, err := build(t, src, ref)
		if err == nil {
			err = t.prepare(first)
		}
		if err := errors.Join(err, t.forgetCaches(), change(t, src)); err != nil {
			return err
		}
	}
	push, err := build(t, src, ref)
	if err != nil {
		return err
	}
	before := storedBlobs(registry)
	if err := t.measure(push); err != nil {
		return err
	}
	return t.checkImage(ref, src, before)
}

// storedBlobs are the digests in the registry's own directory.
func storedBlobs(registry *service.Registry) map[string]bool {
	paths, _ := filepath.Glob(filepath.Join(registry.DataDir, "docker/registry/v2/blobs/sha256/*/*"))
	stored := map[string]bool{}
	for _, path := range paths {
		stored[filepath.Base(path)] = true
	}
	return stored
}

// checkImage counts the layers that are new to the registry, and compares the image's files with src.
func (t *trial) checkImage(ref, src string, before map[string]bool) error {
	tag, err := name.NewTag(ref)
	if err != nil {
		return err
	}
	img, err := remote.Image(tag, remote.WithContext(t.ctx))
	if err != nil {
		return err
	}
	manifest, err := img.Manifest()
	if err != nil {
		return err
	}
	var layers, bytes int64
	for _, layer := range manifest.Layers {
		if !before[layer.Digest.Hex] {
			layers, bytes = layers+1, bytes+layer.Size
		}
	}
	t.record(layersPushed, layers)
	t.record(bytesPushed, bytes)
	flat := mutate.Extract(img)
	defer flat.Close()
	if err := untarFiles(flat, t.join("unpacked")); err != nil {
		return err
	}
	return sameContent(src, t.join("unpacked/app"))
}

func untarFiles(stream io.Reader, dir string) error {
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if header.Typeflag != tar.TypeReg {
			continue
		}
		path := filepath.Join(dir, filepath.Clean("/"+header.Name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
}

func touchAll(t *trial, src string) error {
	now := time.Now()
	return eachFile(t.ctx, src, func(path string) error { return os.Chtimes(path, now, now) })
}

func editFile(path string) error { return trees.Splice(path, 0, 0, []byte("v2")) }

func addBeside(path string) error { return trees.WriteFile(path+".new", 1, 200*kB) }

// changeSmall applies change to n files under 1 MiB, picked at random: the worst round counts.
func changeSmall(n int, change func(path string) error) func(*trial, string) error {
	return func(t *trial, src string) error {
		var small []string
		err := eachFile(t.ctx, src, func(path string) error {
			info, err := os.Stat(path)
			if err == nil && info.Size() < 1<<20-kB && !strings.HasPrefix(filepath.Base(path), "big-") {
				small = append(small, path)
			}
			return err
		})
		if err != nil || len(small) == 0 {
			return errors.Join(err, fmt.Errorf("no small file in %s", src))
		}
		for _, i := range rand.Perm(len(small))[:min(n, len(small))] {
			err = errors.Join(err, change(small[i]))
		}
		return err
	}
}
