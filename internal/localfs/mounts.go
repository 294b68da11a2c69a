package localfs

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// mountsLife is how long a reading of the mount table is used.
const mountsLife = 5 * time.Second

// Mounts is the mount table, read when it is needed. The zero value is ready,
// and safe for concurrent use.
type Mounts struct {
	mu    sync.Mutex
	read  time.Time
	table []mount // nil where the system does not tell
}

type mount struct {
	point    string // ends in a slash
	device   string
	repeated bool // another mount shows the same file system
}

func (m *Mounts) current() []mount {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.read) > mountsLife {
		m.table, m.read = readMounts(), time.Now()
	}
	return m.table
}

// Repeated returns, relative to root, the mount points below it whose file
// system is mounted elsewhere too: with sameDevice, only those of root's own.
// known is false if there may be others.
func (m *Mounts) Repeated(root string, sameDevice bool) (points []string, known bool) {
	table := m.current()
	if table != nil && !slices.ContainsFunc(table, func(m mount) bool { return m.repeated }) {
		return nil, true
	}
	root, err := RealPath(root)
	if table == nil || err != nil {
		return nil, false
	}
	root = strings.TrimSuffix(root, "/") + "/"
	var own mount
	for _, candidate := range table {
		if strings.HasPrefix(root, candidate.point) && len(candidate.point) >= len(own.point) {
			own = candidate
		}
	}
	for _, below := range table {
		rel, ok := strings.CutPrefix(below.point, root)
		if ok && rel != "" && below.repeated && (!sameDevice || below.device == own.device) {
			points = append(points, strings.TrimSuffix(rel, "/"))
		}
	}
	return points, true
}

// RealPath is a user's path made absolute and free of symlinks.
func RealPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	// The working directory may be spelled with symlinks, which ".." must not undo.
	dir, err := filepath.Abs(".")
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return filepath.Join(dir, path), err
}
