//go:build !portable

package localfs

import "golang.org/x/sys/unix"

// openInOneCall leaves every failure to the longer way, which knows its cause.
func (d *Dir) openInOneCall(rel, name string) (File, bool) {
	fd, err := unix.Openat2(d.handle.fd, rel+"/"+name, &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	return File{fd: fd}, err == nil
}
