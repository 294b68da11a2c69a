package localfs

import "os"

// Spool is a temporary file that never gets a name, for what should not be held in memory.
type Spool struct {
	*os.File
	named bool
}

// NewSpool makes one in dir, or for "" in the system's temporary directory.
func NewSpool(dir string) (*Spool, error) {
	file, err := os.CreateTemp(dir, ".treehaul-spool-")
	if err != nil {
		return nil, err
	}
	// Windows allows the removal only once the file is closed.
	return &Spool{file, os.Remove(file.Name()) != nil}, nil
}

// Discard frees the file.
func (s *Spool) Discard() {
	if _ = s.Close(); s.named {
		_ = os.Remove(s.Name())
	}
}
