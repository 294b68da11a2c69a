//go:build !linux

package localfs

import "github.com/treehaul/treehaul/internal/budget"

// storageAt can tell only on Linux.
func storageAt(string) (budget.Storage, error) { return budget.Solid, nil }
