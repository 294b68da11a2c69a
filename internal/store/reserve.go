package store

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/treehaul/treehaul/internal/fault"
	"github.com/treehaul/treehaul/internal/localfs"
)

const reserveSize = 16 << 20

// reserve is a file beside a SQLite database that holds space back, since even
// deleting needs some. Uploads wait until it has been made again.
type reserve struct {
	path string // empty for none
	mu   sync.Mutex
}

func (r *reserve) ensure() error {
	if r.path == "" {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := os.Stat(r.path); err == nil {
		return nil
	}
	err := localfs.WriteFile(r.path, 0o600, false, func(w io.Writer) error {
		_, err := io.CopyN(w, rand.Reader, reserveSize) // zeros take no space on a file system that compresses
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot set space aside for the database: %w", fault.Cause(err))
	}
	return nil
}

// release reports whether it freed anything.
func (r *reserve) release() bool { return r.path != "" && os.Remove(r.path) == nil }
