package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

const mostForOneEdit = 6 * mB

var (
	file300MB = equalFiles("file-300mb", 1, 300*mB)
	file1GB   = equalFiles("file-1gb", 1, gB)
	files500  = shape{files: 500, meanSize: 200 * kB, perDir: 12, fanOut: 3}.dataset("files-500")
)

// Every measured run here starts from an empty cache, but for the one that resumes.
// The peers send the same bytes every time, so one run of each is enough.
func deltaSuite() []benchCase {
	return []benchCase{
		editedUpload("delta-insert", "1 KB inserted, to S3", counted, 0, insertKB),
		editedUpload("delta-byte", "one byte changed, to S3", counted, 0, changeByte),
		editedUpload("delta-twice", "1 KB inserted, to an object that an earlier delta assembled", counted, 0, changeByte, insertKB),
		editedUpload("delta-100mbit", "1 KB inserted, to S3 at 100 Mbit/s", slowLine, 10, insertKB),
		editedDownload("delta-down-insert", "1 KB inserted, from S3 over the old copy", insertKB),
		editedDownload("delta-down-byte", "one byte changed, from S3 over the old copy", changeByte),
		{
			name: "delta-rename", title: "a directory renamed, to S3", data: []dataset{files500},
			setup: func(e *env) ([]contender, error) {
				return []contender{
					e.treehaulSync("--delete").as(contender{limits: []limit{{contentSent, 0}}}, uploadRenamed),
					s5cmd("sync", "--delete").as(contender{once: true}, uploadRenamed),
					rclone("--track-renames").as(contender{once: true}, uploadRenamed),
				}, nil
			},
		},
		{
			name: "delta-resume", title: "the run after an upload was killed at 80%", data: []dataset{file1GB}, maxRounds: 3,
			setup: func(e *env) ([]contender, error) {
				most := scaled(gB, e.opts.scale) * 35 / 100
				return []contender{e.treehaulSync().as(contender{limits: []limit{{bytesSent, most}}}, resumeUpload)}, nil
			},
		},
	}
}

// An edit changes a file of the given size, away from any round offset.
type edit func(path string, size int64) error

func insertKB(path string, size int64) error {
	return trees.Splice(path, size*3/7, 0, trees.Bytes(1, kB))
}

func changeByte(path string, size int64) error { return trees.FlipByte(path, size*5/7) }

// apply edits the big file in dir, and gives it a new mtime, without which some peers see no change.
func (change edit) apply(dir string) error {
	path := filepath.Join(dir, bigName(0))
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	now := time.Now()
	return errors.Join(change(path, info.Size()), os.Chtimes(path, now, now))
}

// editedUpload syncs after each edit, and measures the last sync.
func editedUpload(name, title string, l link, speedup float64, edits ...edit) benchCase {
	run := func(t *trial, c client) error {
		src, err := t.stage(file300MB)
		if err != nil {
			return err
		}
		b, err := t.newBucket()
		if err != nil {
			return err
		}
		for _, change := range edits {
			if err := errors.Join(t.prepare(c.up(b, src)), t.forgetCaches(), change.apply(src)); err != nil {
				return err
			}
		}
		return t.upload(b, l, c, src)
	}
	return benchCase{
		name: name, title: title, data: []dataset{file300MB},
		setup: func(e *env) ([]contender, error) {
			peer := contender{speedup: speedup, once: true}
			return []contender{
				e.treehaulSync().as(contender{limits: []limit{{bytesSent, mostForOneEdit}}}, run),
				s5cmd("sync").as(peer, run),
				rclone().as(peer, run),
			}, nil
		},
	}
}

// editedDownload has another machine upload the edit, and measures bringing an old copy up to date.
func editedDownload(name, title string, change edit) benchCase {
	run := func(t *trial, c client) error {
		src, err := t.stage(file300MB)
		if err != nil {
			return err
		}
		b, err := t.filledBucket(c, src)
		if err != nil {
			return err
		}
		old := t.join("old")
		err = errors.Join(t.prepare(program("cp", "-a", src, old)), change.apply(src), t.prepare(c.up(b, src)), t.forgetCaches())
		if err != nil {
			return err
		}
		return t.download(b, counted, c, old, src)
	}
	return benchCase{
		name: name, title: title, data: []dataset{file300MB},
		setup: func(e *env) ([]contender, error) {
			return []contender{
				e.treehaulSync().as(contender{limits: []limit{{bytesReceived, mostForOneEdit}}}, run),
				s5cmd("sync").as(contender{once: true}, run),
				rclone().as(contender{once: true}, run),
			}, nil
		},
	}
}

func uploadRenamed(t *trial, c client) error {
	files, err := t.stage(files500)
	if err != nil {
		return err
	}
	src := t.join("root")
	before, after := filepath.Join(src, "before"), filepath.Join(src, "after")
	if err := errors.Join(os.Mkdir(src, 0o755), os.Rename(files, before)); err != nil {
		return err
	}
	b, err := t.filledBucket(c, src)
	if err != nil {
		return err
	}
	if err := os.Rename(before, after); err != nil {
		return err
	}
	return t.upload(b, counted, c, src)
}

func resumeUpload(t *trial, c client) error {
	src, size := t.path(file1GB), scaled(gB, t.opts.scale)
	b, err := t.newBucket()
	if err != nil {
		return err
	}
	// The link is the bottleneck, as it is for any upload long enough to be cut off.
	// Both runs use it, because an upload may be remembered by its endpoint.
	b, err = b.over(&t.env, link{Options: proxy.Options{BytesPerSecond: max(size/4, 10*mB)}})
	if err != nil {
		return err
	}
	if err := t.killUpload(b, c.up(b, src), size*80/100); err != nil {
		return err
	}
	b.proxy.Reset()
	return t.upload(b, link{direct: true}, c, src) // b has its link already
}
