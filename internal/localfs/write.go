package localfs

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
)

// WriteFile replaces the file at a user's path with what fill writes, or leaves
// it alone on an error. With durable, the result survives a power cut.
func WriteFile(path string, perm fs.FileMode, durable bool, fill func(io.Writer) error) error {
	place, name := Split(path)
	dir, err := place.Open()
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Write(name, perm, durable, func(temp *Temp) error {
		out := bufio.NewWriterSize(io.NewOffsetWriter(temp, 0), 64<<10)
		if err := fill(out); err != nil {
			return err
		}
		if err := out.Flush(); err != nil {
			return err
		}
		if err := temp.Chmod(perm); !temp.Volume.cannot(err) {
			return err
		}
		return nil
	})
}

// Write is WriteFile for the entry name, with fill working on the file itself.
func (d *Dir) Write(name string, perm fs.FileMode, durable bool, fill func(*Temp) error) error {
	temp, err := d.NewTemp(perm)
	if err != nil {
		return err
	}
	defer temp.Discard()
	if err := fill(temp); err != nil {
		return err
	}
	if durable {
		if err := temp.Sync(); err != nil {
			return err
		}
	}
	// A free name takes one step, and leaves no temporary one behind a crash.
	if err = temp.Publish(name, temp.name != ""); errors.Is(err, fs.ErrExist) {
		err = temp.Publish(name, true)
	}
	if err != nil || !durable {
		return err
	}
	return d.Sync()
}

// Sync makes d's entries durable, where the system can.
func (d *Dir) Sync() error {
	self, err := d.Self()
	if err != nil {
		return err
	}
	defer self.Discard()
	if err := self.Sync(); !notPermitted(err) {
		return err
	}
	return nil
}
