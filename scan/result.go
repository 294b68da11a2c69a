package scan

import (
	"io/fs"
	"time"
)

// Result is what a scan found.
type Result struct {
	Totals
	// Tree has each root followed by its largest directories, and each of those
	// followed by its own. Siblings come largest first.
	Tree []Dir
	// Largest are the largest regular files, largest first.
	Largest []Entry
	// Groups has the regular files' totals for each of Options.By: by age from
	// new to old, and otherwise largest first.
	Groups map[Grouping][]Group
	// Growth is nil without Options.Since, and in a Partial result.
	Growth *Growth
	// Partial means that the scan was stopped, or that a root could not be read.
	Partial bool
	// Errors are the entries that could not be read, by path.
	Errors []*fs.PathError
}

// Totals count names, but each inode's size only once.
type Totals struct {
	// Files are regular files; Dirs include the roots; Others are devices, sockets and FIFOs.
	Files, Dirs, Symlinks, Others int64
	// Bytes is the length of the regular files.
	Bytes int64
	// DiskBytes is the space that all entries take, as du gives it.
	DiskBytes int64
}

func (t *Totals) add(other *Totals) {
	t.Files += other.Files
	t.Dirs += other.Dirs
	t.Symlinks += other.Symlinks
	t.Others += other.Others
	t.Bytes += other.Bytes
	t.DiskBytes += other.DiskBytes
}

// Dir is a root or a directory, with all that is below it.
type Dir struct {
	Path  string
	Depth int // 0 for a root
	Totals
}

// Entry is a file, directory or other entry, as lstat saw it.
type Entry struct {
	Path            string
	Mode            fs.FileMode
	Size, DiskBytes int64
	ModTime         time.Time
	// UID and GID are -1 in a bucket and on Windows.
	UID, GID int
}

// Grouping is a way to sort files into groups.
type Grouping string

// The groupings. Extensions are in lower case, with their dot.
const (
	ByExtension Grouping = "ext"
	ByOwner     Grouping = "owner"
	ByAge       Grouping = "age"
)

// Group is the files of one extension, owner or age.
type Group struct {
	Name                    string
	Files, Bytes, DiskBytes int64
}

// Growth is the difference from a snapshot. What either scan could not read counts as unchanged.
type Growth struct {
	// Since is when the snapshot's scan began.
	Since time.Time
	// Files, Bytes and DiskBytes are the changes in the totals.
	Files, Bytes, DiskBytes int64
	// Changes come largest first, and add up to DiskBytes or, with Apparent, to Bytes.
	Changes []Change
}

// Change is part of a Growth, blamed on the deepest place that explains it. A
// directory can have one Change for its gains and one for its losses.
type Change struct {
	Path  string
	IsDir bool
	Kind  ChangeKind
	// Bytes is negative for a loss. It leaves out other Changes below Path.
	Bytes int64
	// Files is how many regular files have a part in it.
	Files int64
}

// ChangeKind is what happened to a path.
type ChangeKind string

// The kinds of change.
const (
	Grew     ChangeKind = "grew"
	Shrank   ChangeKind = "shrank"
	Appeared ChangeKind = "appeared"
	Went     ChangeKind = "went"
)
