//go:build unix

package testkit

import (
	"os/exec"
	"syscall"
)

func setUmask() { syscall.Umask(0o022) }

func runAsNobody(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: Nobody, Gid: Nobody}}
}
