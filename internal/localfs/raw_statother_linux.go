//go:build !portable && !amd64 && !arm64

package localfs

import "golang.org/x/sys/unix"

func statTerminated(int, *byte, *unix.Stat_t, int, bool) (ok bool) { return false }
