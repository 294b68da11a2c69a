//go:build !linux || portable

package localfs

// WriteThrough fills an empty file that is about to be synced.
func (f File) WriteThrough(p []byte) error {
	_, err := f.WriteAt(p, 0)
	return err
}
