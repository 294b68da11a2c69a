//go:build !portable && (amd64 || arm64)

package localfs

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func statTerminated(dir int, name *byte, st *unix.Stat_t, flags int, raw bool) (ok bool) {
	var errno syscall.Errno
	if raw {
		_, _, errno = syscall.RawSyscall6(unix.SYS_NEWFSTATAT, uintptr(dir),
			uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(st)), uintptr(flags), 0, 0)
	} else {
		_, _, errno = syscall.Syscall6(unix.SYS_NEWFSTATAT, uintptr(dir),
			uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(st)), uintptr(flags), 0, 0)
	}
	return errno == 0
}
