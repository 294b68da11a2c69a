//go:build !linux || portable

package localfs

import "context"

func (t *Temp) copyInKernel(context.Context, *Source, func(offset, n int64)) (offset int64, done bool, err error) {
	return 0, false, nil
}

// Reserve is a hint that only Linux takes.
func (t *Temp) Reserve(int64) {}
