package trees

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Aspects selects what a snapshot records besides names and types.
type Aspects uint

// The aspects.
const (
	Data       Aspects = 1 << iota // sizes, contents and link targets
	FileModes                      // permissions, setuid, setgid and sticky, of all but directories
	DirModes                       // those of directories
	FileTimes                      // regular files' mtimes
	OtherTimes                     // every other entry's mtime
	HardLinks                      // which paths share an inode
	Xattrs                         // of files and directories, on Linux
	Owners

	Modes      = FileModes | DirModes
	Everything = Data | Modes | FileTimes | OtherTimes | HardLinks | Xattrs | Owners
)

// Entry is one path's record. Aspects that were not selected stay zero.
type Entry struct {
	Mode     fs.FileMode
	Size     int64
	Sum      uint64 // two CRCs of the content
	Target   string
	ModTime  int64  // Unix nanoseconds
	LinkedTo string // the first path of the same inode, if that is another one
	Xattrs   string
	UID, GID uint32
}

func (e Entry) String() string {
	text := fmt.Sprintf("%v size=%d sum=%016x owner=%d:%d", e.Mode, e.Size, e.Sum, e.UID, e.GID)
	if e.ModTime != 0 {
		text += " mtime=" + time.Unix(0, e.ModTime).UTC().Format(time.RFC3339Nano)
	}
	for _, field := range [][2]string{{"target", e.Target}, {"linked-to", e.LinkedTo}, {"xattrs", e.Xattrs}} {
		if field[1] != "" {
			text += fmt.Sprintf(" %s=%q", field[0], field[1])
		}
	}
	return text
}

// Snapshot maps the slash-separated paths below a root to their records.
type Snapshot map[string]Entry

// Take records the tree below dir, at any depth.
func Take(dir string, aspects Aspects) (Snapshot, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	t := taker{aspects, Snapshot{}, map[inode]string{}, make([]byte, 256<<10)}
	return t.snapshot, errors.Join(t.visit(root, ""), root.Close())
}

// Diff returns a line for each path at which got differs from s.
func (s Snapshot) Diff(got Snapshot) []string {
	var lines []string
	for name, want := range s {
		if have, ok := got[name]; !ok {
			lines = append(lines, fmt.Sprintf("%q: missing", name))
		} else if have != want {
			lines = append(lines, fmt.Sprintf("%q: got %v, want %v", name, have, want))
		}
	}
	for name := range got {
		if _, ok := s[name]; !ok {
			lines = append(lines, fmt.Sprintf("%q: extra", name))
		}
	}
	slices.Sort(lines)
	return lines
}

// Paths returns the snapshot's paths, sorted.
func (s Snapshot) Paths() []string { return slices.Sorted(maps.Keys(s)) }

// Compare returns an error that lists the first differences between two trees, or nil.
func Compare(wantDir, gotDir string, aspects Aspects) error {
	want, wantErr := Take(wantDir, aspects)
	got, gotErr := Take(gotDir, aspects)
	if err := errors.Join(wantErr, gotErr); err != nil {
		return err
	}
	if lines := want.Diff(got); len(lines) > 0 {
		return fmt.Errorf("%s differs from %s at %d paths:\n%s", gotDir, wantDir, len(lines), strings.Join(lines[:min(len(lines), 20)], "\n"))
	}
	return nil
}

type inode struct{ device, number uint64 }

type taker struct {
	aspects  Aspects
	snapshot Snapshot
	first    map[inode]string
	buffer   []byte
}

func (t *taker) visit(dir *os.Root, prefix string) error {
	self, err := dir.Open(".")
	if err != nil {
		return err
	}
	names, err := self.Readdirnames(-1)
	if err := errors.Join(err, self.Close()); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		full := path.Join(prefix, name)
		entry, err := t.record(dir, name, full)
		if err != nil {
			return fmt.Errorf("%q: %w", full, err)
		}
		t.snapshot[full] = entry
		if entry.Mode.IsDir() {
			sub, err := dir.OpenRoot(name)
			if err != nil {
				return err
			}
			if err := errors.Join(t.visit(sub, full), sub.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *taker) wants(aspect Aspects) bool { return t.aspects&aspect != 0 }

func (t *taker) record(dir *os.Root, name, full string) (Entry, error) {
	info, err := dir.Lstat(name)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Mode: info.Mode().Type()}
	regular, symlink := entry.Mode.IsRegular(), entry.Mode == fs.ModeSymlink
	if info.IsDir() && t.wants(DirModes) || !info.IsDir() && !symlink && t.wants(FileModes) {
		entry.Mode = info.Mode()
	}
	if regular && t.wants(FileTimes) || !regular && t.wants(OtherTimes) {
		entry.ModTime = info.ModTime().UnixNano()
	}
	if t.wants(Owners) {
		entry.UID, entry.GID = ownerOf(info)
	}
	if id, shared := sharedInode(info); shared && t.wants(HardLinks) {
		if entry.LinkedTo = t.first[id]; entry.LinkedTo == "" {
			t.first[id] = full
		}
	}
	switch {
	case symlink && t.wants(Data):
		entry.Target, err = dir.Readlink(name)
	case regular && t.wants(Data|Xattrs), info.IsDir() && t.wants(Xattrs):
		err = t.read(dir, name, &entry)
	}
	return entry, err
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (t *taker) read(dir *os.Root, name string, entry *Entry) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	if t.wants(Xattrs) {
		entry.Xattrs, err = xattrsOf(file, t.buffer)
	}
	if err == nil && t.wants(Data) && entry.Mode.IsRegular() {
		high, low := crc32.NewIEEE(), crc32.New(castagnoli)
		entry.Size, err = io.CopyBuffer(io.MultiWriter(high, low), struct{ io.Reader }{file}, t.buffer)
		entry.Sum = uint64(high.Sum32())<<32 | uint64(low.Sum32())
	}
	return errors.Join(err, file.Close())
}
