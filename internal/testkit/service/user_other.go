//go:build !unix

package service

import "os/exec"

func dropRoot(*exec.Cmd) {}
