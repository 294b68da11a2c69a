package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// Each of these mounts a file system on dir, which it creates, until the test
// ends. They skip the test where mounting is not possible.

// MountTmpfs mounts a file system that is full at size bytes.
func MountTmpfs(t testing.TB, dir string, size int64) {
	t.Helper()
	mount(t, dir, "mount", "-t", "tmpfs", "-o", "mode=0755,size="+strconv.FormatInt(size, 10), "tmpfs")
}

// MountBind makes source appear at dir too.
func MountBind(t testing.TB, dir, source string) {
	t.Helper()
	mount(t, dir, "mount", "--bind", source)
}

// MountOverlay shows the files of lower at dir too, on another device.
func MountOverlay(t testing.TB, dir, lower string) {
	t.Helper()
	scratch := TempDir(t)
	MountTmpfs(t, scratch, 16<<20)
	Write(t, scratch, Tree{"upper/": "", "work/": ""})
	mount(t, dir, "mount", "-t", "overlay", "-o", fmt.Sprintf("lowerdir=%s,upperdir=%[2]s/upper,workdir=%[2]s/work", lower, scratch), "overlay")
}

// MountXFS mounts 512 MiB of XFS, which has reflinks.
func MountXFS(t testing.TB, dir string) {
	t.Helper()
	mount(t, dir, "mount", "-t", "xfs", "-o", "loop", makeImage(t, 512<<20, "mkfs.xfs", "-q", "-m", "reflink=1"))
}

// MountExFAT mounts 128 MiB of exFAT through FUSE: it ignores letter case and
// has coarse times, and no modes, links or ctime.
func MountExFAT(t testing.TB, dir string) {
	t.Helper()
	needMounts(t)
	Need(t, "mount.exfat-fuse")
	device := runOrSkip(t, "losetup", "--find", "--show", makeImage(t, 128<<20, "mkfs.exfat"))
	t.Cleanup(func() { undo(t, "losetup", "--detach", device) })
	mount(t, dir, "mount.exfat-fuse", device)
}

func needMounts(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		Skip(t, "mounts need Linux")
	}
	NeedRoot(t)
}

func makeImage(t testing.TB, size int64, mkfs string, args ...string) string {
	t.Helper()
	needMounts(t)
	image := filepath.Join(TempDir(t), "image")
	Must(t, os.WriteFile(image, nil, 0o600))
	Must(t, os.Truncate(image, size))
	runOrSkip(t, mkfs, append(args, image)...)
	return image
}

func mount(t testing.TB, dir, program string, args ...string) {
	t.Helper()
	needMounts(t)
	Must(t, os.MkdirAll(dir, 0o755))
	runOrSkip(t, program, append(args, dir)...)
	// Lazily, as a child forked by a parallel test may briefly hold a file in it.
	t.Cleanup(func() { undo(t, "umount", "--lazy", dir) })
}

func runOrSkip(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := exec.Command(Need(t, program), args...).CombinedOutput()
	if err != nil {
		Skip(t, fmt.Sprintf("%s %q: %v: %s", program, args, err, output))
	}
	return strings.TrimSpace(string(output))
}

func undo(t testing.TB, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Errorf("%s %q: %v: %s", program, args, err, output)
	}
}
