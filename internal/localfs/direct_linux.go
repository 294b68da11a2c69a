//go:build !portable

package localfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// WriteThrough fills an empty file that is about to be synced. Where it can, it
// passes the page cache by, which saves a copy and evicts nothing.
func (f File) WriteThrough(p []byte) error {
	const block = 4096
	done := 0
	if flags, err := unix.FcntlInt(uintptr(f.fd), unix.F_GETFL, 0); err == nil && len(p) >= 1<<20 {
		if _, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, flags|unix.O_DIRECT); err == nil {
			// EINVAL means that p is not aligned as this file system needs.
			if done, err = f.WriteAt(p[:len(p)/block*block], 0); err != nil && !errors.Is(err, unix.EINVAL) {
				return err
			}
			if _, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, flags); err != nil {
				return err
			}
		}
	}
	_, err := f.WriteAt(p[done:], int64(done))
	return err
}
