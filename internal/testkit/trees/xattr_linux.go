package trees

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func xattrsOf(file *os.File, buffer []byte) (string, error) {
	fd := int(file.Fd())
	n, err := unix.Flistxattr(fd, buffer[:4096])
	if errors.Is(err, unix.ENOTSUP) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	names := strings.FieldsFunc(string(buffer[:n]), func(c rune) bool { return c == 0 })
	slices.Sort(names)
	var text strings.Builder
	for _, name := range names {
		if n, err = unix.Fgetxattr(fd, name, buffer); err != nil {
			return "", err
		}
		fmt.Fprintf(&text, "%s=%s;", name, buffer[:n])
	}
	return text.String(), nil
}
