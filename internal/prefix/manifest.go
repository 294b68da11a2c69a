package prefix

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/treehaul/treehaul/internal/digest"
	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/localfs"
)

const (
	// checkpointEvery bounds what a killed run forgets having sent.
	checkpointEvery = time.Minute
	// manyEntries make a manifest of some megabytes.
	manyEntries = 50_000
)

type manifestState struct {
	etag   string    // as this run last read or wrote it
	listed time.Time // the server's time of the one that List saw
	stale  bool
	// raced means that another run wrote here meanwhile.
	raced bool
	due   time.Time
}

// manifestLine is one entry of the manifest.
type manifestLine struct {
	Key    string `json:"key"`
	ETag   string `json:"etag"`
	Size   int64  `json:"size"`
	BLAKE3 string `json:"blake3"`
	// Listed, Mode and Mtime are a copy of the object's metadata, if Described.
	Described bool   `json:"described,omitempty"`
	Listed    int64  `json:"listed,omitempty"`
	Mode      uint32 `json:"mode,omitempty"`
	Mtime     int64  `json:"mtime,omitempty"`
	// WrittenBy bounds the server's time of a write that was never listed.
	WrittenBy int64 `json:"written_by,omitempty"`
}

// loadManifest adds what the manifest knows to the listed entries.
func (p *Prefix) loadManifest(data []byte, err error) error {
	object, listed := p.own[manifestKey]
	p.manifest.listed = object.Modified
	if err == nil {
		err = decodeManifest(data, p.applyLine)
	}
	switch {
	case err == nil:
	case errors.Is(err, errNewer):
		return fault.Refusef("cannot use %s: %w; upgrade, or delete that object", p.Location.URL(manifestKey), err)
	case !listed || errors.Is(err, fs.ErrNotExist):
		p.manifest.stale = true
	case !p.deniedReads(err):
		p.manifest.stale = true
		p.noteOnce("manifest", "ignoring %s: %v", p.Location.URL(manifestKey), err)
	}
	return nil
}

func decodeManifest(data []byte, each func(*manifestLine)) error {
	payload, err := unseal("manifest", data)
	if err != nil {
		return err
	}
	text, err := zstd.NewReader(bytes.NewReader(payload), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(32<<20))
	if err != nil {
		return err
	}
	defer text.Close()
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		var line manifestLine
		if json.Unmarshal(lines.Bytes(), &line) != nil {
			return errDamaged
		}
		each(&line)
	}
	if lines.Err() != nil {
		return errDamaged
	}
	return nil
}

func (p *Prefix) applyLine(line *manifestLine) {
	i, found := slices.BinarySearchFunc(p.entries, line.Key, func(e *Entry, key string) int { return cmp.Compare(e.Key, key) })
	sum, err := hex.DecodeString(line.BLAKE3)
	if !found || err != nil || len(sum) != len(digest.Sum{}) || line.ETag == "" || p.entries[i].ETag.String() != line.ETag || p.entries[i].Size != line.Size {
		p.manifest.stale = true
		return
	}
	e := p.entries[i]
	e.Digest = digest.Sum(sum)
	// Writing the same bytes again keeps the ETag, but may change the metadata.
	// The manifest's own time is no bound if it was put back from a backup.
	notSince := e.Listed <= p.manifest.listed.UnixNano() && (line.WrittenBy == 0 || e.Listed <= line.WrittenBy)
	if line.Described && (line.Listed == e.Listed || line.Listed == 0 && notSince) {
		e.Described, e.Meta = true, Meta{Mode: localfs.ModeFromUnix(line.Mode), HasMode: line.Mode != 0, Mtime: line.Mtime}
	}
}

// encodeManifest is called with p.mu held.
func (p *Prefix) encodeManifest(w io.Writer) error {
	text, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return err
	}
	lines, now := json.NewEncoder(text), p.bucket.AnsweredBy()
	for _, e := range p.entries {
		if e.gone || e.Digest.IsZero() || !e.ETag.Known() {
			continue
		}
		line := manifestLine{Key: e.Key, ETag: e.ETag.String(), Size: e.Size, BLAKE3: e.Digest.String()}
		if e.Described && (e.Listed != 0 || !p.manifest.raced) {
			line.Described, line.Listed, line.Mtime = true, e.Listed, e.Mtime
			if e.Listed == 0 {
				line.WrittenBy = now
			}
			if e.HasMode {
				line.Mode = localfs.UnixMode(e.Mode)
			}
		}
		if err := lines.Encode(line); err != nil {
			return err
		}
	}
	return text.Close()
}

// record notes that this run wrote e over old, which may be nil.
func (p *Prefix) record(ctx context.Context, e, old *Entry) {
	p.mu.Lock()
	if old != nil {
		old.gone = true
	}
	p.entries, p.manifest.stale = append(p.entries, e), true
	started := time.Now()
	due := started.After(p.manifest.due)
	if due {
		p.manifest.due = started.Add(24 * time.Hour) // keeps other workers out
	}
	p.mu.Unlock()
	if due {
		p.saveManifest(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.manifest.due = time.Now().Add(max(checkpointEvery, 20*time.Since(started)))
	}
}

func (p *Prefix) saveManifest(ctx context.Context) {
	p.mu.Lock()
	stale, etag := p.manifest.stale, p.manifest.etag
	p.mu.Unlock()
	if !stale {
		return
	}
	raced := false
	if !p.noReads.Load() {
		now, err := p.bucket.Head(ctx, p.key(manifestKey))
		raced = err == nil && now.ETag != etag
	}
	p.mu.Lock()
	p.manifest.stale, p.manifest.raced = false, p.manifest.raced || raced
	body, discard, err := sealedBody("manifest", len(p.entries) > manyEntries, p.encodeManifest)
	p.mu.Unlock()
	if err == nil {
		etag, err = p.writeOwn(ctx, manifestKey, body)
		discard()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.manifest.etag = etag
		return
	}
	p.manifest.stale = true
	if !fault.IsFatal(err) {
		p.noteOnce("save", "could not write %s, so the next run will be slower: %v", p.Location.URL(manifestKey), err)
	}
}
