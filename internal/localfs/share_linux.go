package localfs

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CanShare reports whether the file's volume knows reflinks.
func (f File) CanShare() bool {
	return unix.IoctlFileDedupeRange(f.descriptor(), &unix.FileDedupeRange{}) == nil
}

// Share makes the file use the blocks of twin, with its own metadata kept. The
// kernel compares each range under a lock; one that differs is ErrChanged.
func (f File) Share(ctx context.Context, twin File, size int64, shared func(n int64)) error {
	const step = 16 << 20 // the most that btrfs takes at once
	for offset := uint64(0); offset < uint64(size); {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		request := unix.FileDedupeRange{
			Src_offset: offset, Src_length: min(uint64(size)-offset, step),
			Info: []unix.FileDedupeRangeInfo{{Dest_fd: int64(f.descriptor()), Dest_offset: offset}},
		}
		if err := restart(func() error { return unix.IoctlFileDedupeRange(twin.descriptor(), &request) }); err != nil {
			return err
		}
		switch reply := request.Info[0]; {
		case reply.Status < 0:
			return unix.Errno(-reply.Status)
		case reply.Status == unix.FILE_DEDUPE_RANGE_DIFFERS:
			return ErrChanged
		case reply.Bytes_deduped == 0:
			return errors.ErrUnsupported
		default:
			offset += reply.Bytes_deduped
			shared(int64(reply.Bytes_deduped))
		}
	}
	return nil
}

// From linux/fiemap.h, which package unix lacks.
const (
	ioctlFiemap     = 0xC020660B
	extentLast      = 0x1
	extentUnknown   = 0x2
	extentInline    = 0x200
	extentUnwritten = 0x800
	extentShared    = 0x2000
)

type fiemap struct {
	start, length          uint64
	flags, mapped, room, _ uint32
	extents                [64]struct {
		logical, physical, length uint64
		_                         [2]uint64
		flags                     uint32
		_                         [3]uint32
	}
}

// Layout tells where the file's content lies on its volume.
func (f File) Layout() (Layout, error) {
	var layout Layout
	var nextLogical, nextPhysical uint64
	var runs [16]byte
	places, placed := sha256.New(), true
	for start, last := uint64(0), false; !last; {
		m := fiemap{start: start, length: math.MaxUint64 - start}
		m.room = uint32(len(m.extents))
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(f.descriptor()), ioctlFiemap, uintptr(unsafe.Pointer(&m))); errno != 0 {
			return Layout{}, errno
		}
		last = m.mapped == 0
		for _, e := range m.extents[:m.mapped] {
			start, last = e.logical+e.length, e.flags&extentLast != 0
			layout.Inline = layout.Inline || e.flags&extentInline != 0
			placed = placed && e.flags&(extentUnknown|extentInline) == 0
			if e.flags&extentShared == 0 {
				layout.Own += int64(e.length)
			}
			if e.flags&extentUnwritten != 0 {
				continue // it reads as a hole, and is shared as one
			}
			// Two files may split the same run of blocks into different extents.
			if e.logical != nextLogical || e.physical != nextPhysical {
				binary.LittleEndian.PutUint64(runs[:], e.logical)
				binary.LittleEndian.PutUint64(runs[8:], e.physical)
				places.Write(runs[:])
			}
			nextLogical, nextPhysical = e.logical+e.length, e.physical+e.length
		}
	}
	if placed {
		layout.Place = binary.LittleEndian.Uint64(places.Sum(nil)) | 1
	}
	return layout, nil
}

// HasWriter reports whether some program is known to have the file open for
// writing. Only its owner and root can find out, and only on a Local volume.
func (f File) HasWriter() bool {
	fd := uintptr(f.descriptor())
	_, err := unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}
