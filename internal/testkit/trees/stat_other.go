//go:build !unix

package trees

import "io/fs"

func ownerOf(fs.FileInfo) (uid, gid uint32) { return 0, 0 }

func sharedInode(fs.FileInfo) (inode, bool) { return inode{}, false }
