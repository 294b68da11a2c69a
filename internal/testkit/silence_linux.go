package testkit

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

// MountSilence mounts a FUSE file system that has no server, so that every call on it waits until answer.
func MountSilence(t testing.TB, dir string) (answer func()) {
	t.Helper()
	NeedRoot(t)
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err == nil {
		err = syscall.Mount("silence", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", device.Fd()))
	}
	if err != nil {
		Skip(t, "cannot mount FUSE: "+err.Error())
	}
	answer = func() { _ = device.Close() }
	t.Cleanup(func() {
		answer()
		Must(t, syscall.Unmount(dir, syscall.MNT_DETACH))
	})
	return answer
}
