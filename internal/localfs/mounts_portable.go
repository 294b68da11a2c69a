//go:build !linux || portable

package localfs

func readMounts() []mount { return nil }
