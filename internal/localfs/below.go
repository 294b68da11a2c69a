package localfs

// OpenBelow is Open for a name in the directory rel below d. Several
// goroutines may call it at once.
func (d *Dir) OpenBelow(rel, name string) (File, error) {
	if rel == "" {
		return d.Open(name)
	}
	if file, ok := d.openInOneCall(rel, name); ok {
		return file, nil
	}
	sub, err := d.Sub(rel)
	if err != nil {
		return File{}, err
	}
	defer sub.Close()
	return sub.Open(name)
}
