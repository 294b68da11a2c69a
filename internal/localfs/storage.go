package localfs

import (
	"cmp"
	"path/filepath"

	"github.com/treehaul/treehaul/internal/budget"
)

// StorageOf is the kind of storage that work on a user's paths should suit,
// for Budget.Suit. A path that is yet to be made is judged by its directory.
func StorageOf(paths ...string) budget.Storage {
	const enough = 16 // of a glob's thousands
	storage := budget.Solid
	for _, path := range paths[:min(len(paths), enough)] {
		found, err := storageAt(path)
		if err != nil {
			found, _ = storageAt(filepath.Dir(filepath.Clean(path)))
		}
		if found != budget.Solid && storage != budget.Solid && found != storage {
			return budget.Solid // whose defaults lie between the other two's
		}
		storage = cmp.Or(found, storage)
	}
	return storage
}
