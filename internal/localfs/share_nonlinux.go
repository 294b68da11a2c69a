//go:build !linux

package localfs

import (
	"context"
	"errors"
)

// CanShare is false, as only Linux can share the blocks of existing files.
func (f File) CanShare() bool { return false }

// Share is for Linux only.
func (f File) Share(context.Context, File, int64, func(int64)) error { return errors.ErrUnsupported }

// Layout is known only on Linux.
func (f File) Layout() (Layout, error) { return Layout{}, errors.ErrUnsupported }

// HasWriter is false, as only Linux can tell.
func (f File) HasWriter() bool { return false }
