package main

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// bareCalls copies a tree of plain files with the system calls that treehaul
// makes for each, and does nothing else: the time that is the kernel's.
func bareCalls(args []string) error {
	var group errgroup.Group
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	var copyDir func(src, dst string) error
	copyDir = func(src, dst string) error {
		slots <- struct{}{}
		defer func() { <-slots }()
		entries, err := os.ReadDir(src)
		if err = cmp.Or(err, os.Mkdir(dst, 0o755)); err != nil {
			return err
		}
		from, fromErr := unix.Open(src, unix.O_PATH, 0)
		defer unix.Close(from)
		to, toErr := unix.Open(dst, unix.O_PATH, 0)
		defer unix.Close(to)
		err = cmp.Or(fromErr, toErr)
		for i := 0; i < len(entries) && err == nil; i++ {
			if name := entries[i].Name(); entries[i].IsDir() {
				group.Go(func() error { return copyDir(filepath.Join(src, name), filepath.Join(dst, name)) })
			} else {
				err = bareCopy(from, to, name)
			}
		}
		return err
	}
	group.Go(func() error { return copyDir(args[0], args[1]) })
	return group.Wait()
}

func bareCopy(fromDir, toDir int, name string) error {
	var st unix.Stat_t
	planErr := unix.Fstatat(fromDir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	src, err := unix.Openat(fromDir, name, unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(src)
	statErr := unix.Fstat(src, &st)
	dst, err := unix.Openat(toDir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, st.Mode&0o777)
	if err != nil {
		return err
	}
	_, copyErr := unix.CopyFileRange(src, nil, dst, nil, int(st.Size), 0)
	_, xattrErr := unix.Flistxattr(src, nil)
	return cmp.Or(planErr, statErr, copyErr, xattrErr, unix.Fstat(src, &st),
		unix.UtimesNanoAt(dst, "", []unix.Timespec{st.Atim, st.Mtim}, unix.AT_EMPTY_PATH), unix.Fstat(dst, &st), unix.Close(dst))
}
