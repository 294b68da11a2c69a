//go:build !linux

package service

import "os/exec"

func dieWithParent(*exec.Cmd) {}
