package localfs

import (
	"path/filepath"

	"github.com/treehaul/treehaul/internal/budget"
)

// StorageOf is the most demanding kind of storage among a user's paths, for
// Budget.Suit. A path that is yet to be made is judged by its directory.
func StorageOf(paths ...string) budget.Storage {
	const enough = 16 // of a glob's thousands
	storage := budget.Solid
	for _, path := range paths[:min(len(paths), enough)] {
		found, err := storageAt(path)
		if err != nil {
			found, _ = storageAt(filepath.Dir(filepath.Clean(path)))
		}
		storage = max(storage, found)
	}
	return storage
}
