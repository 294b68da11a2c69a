//go:build !linux

package trees

import "os"

func xattrsOf(*os.File, []byte) (string, error) { return "", nil }
