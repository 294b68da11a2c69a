//go:build !linux || portable

package localfs

func (d *Dir) openInOneCall(_, _ string) (File, bool) { return File{}, false }
