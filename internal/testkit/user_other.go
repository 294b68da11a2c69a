//go:build !unix

package testkit

import "os/exec"

func setUmask() {}

func runAsNobody(*exec.Cmd) {}
