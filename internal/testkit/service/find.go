// Package service runs real servers on loopback for tests and benchmarks.
package service

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
)

// Find returns the path of a program, looking in the repository's .tools/bin
// and then in PATH. The error wraps exec.ErrNotFound if it is in neither.
func Find(program string) (string, error) {
	if root, err := RepoRoot(); err == nil && !filepath.IsAbs(program) {
		if path, err := exec.LookPath(filepath.Join(root, ".tools", "bin", program)); err == nil {
			return path, nil
		}
	}
	return exec.LookPath(program)
}

// RepoRoot returns the nearest directory at or above the working directory that holds a go.mod.
func RepoRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("no go.mod at or above the working directory")
		}
		dir = parent
	}
}

var portsHandedOut sync.Map

// FreePorts returns n loopback ports that nothing listens on and that this
// process has not been given before. They lie below the ephemeral range, so no
// outgoing connection takes one before its server has started.
func FreePorts(n int) ([]int, error) {
	const first, count, attempts = 10000, 20000, 1000
	var ports []int
	for range attempts {
		if len(ports) == n {
			return ports, nil
		}
		port := first + rand.IntN(count)
		if _, taken := portsHandedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", Addr(port)); err == nil && listener.Close() == nil {
			ports = append(ports, port)
		}
	}
	return nil, fmt.Errorf("found only %d of %d free ports", len(ports), n)
}

// Addr returns the loopback address of a port.
func Addr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
