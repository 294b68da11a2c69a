package localfs

// Layout describes a file's blocks. It serves to count space, and proves
// nothing about content.
type Layout struct {
	// Place is equal for files of one volume that use the same blocks, and zero if unknown.
	Place uint64
	// Own is the bytes that no other file or snapshot uses.
	Own int64
	// Inline content lies among the metadata, and cannot be shared.
	Inline bool
}
