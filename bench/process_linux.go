package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Linux starts a process's peak memory at that of the address space it was
// started from, which for a child of ours is this whole program. So a small shell
// forks the command, tells us its ID and exits, and we adopt it. It waits on
// descriptor 3 to be released, which also keeps the shell off the clock.
const launcher = `{ read -r _ <&3 && exec "$@" 3<&- 4>&-; } & echo $! >&4`

// execute runs c to its end, or kills it with SIGKILL when ctx is done.
func execute(ctx context.Context, c command, stdout, stderr *os.File) (usage, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return usage{}, fmt.Errorf("adopt child processes: %w", err)
	}
	gate, release, err := os.Pipe()
	if err != nil {
		return usage{}, err
	}
	defer gate.Close()
	defer release.Close()

	group, pid, err := launch(c, stdout, stderr, gate)
	if err != nil {
		return usage{}, fmt.Errorf("start %s: %w", c.args[0], err)
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return usage{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = unix.Kill(-group, unix.SIGKILL) })()

	began := time.Now()
	if _, err := io.WriteString(release, "\n"); err != nil {
		return usage{}, err
	}
	state, err := process.Wait()
	if err != nil {
		return usage{}, err
	}
	wall, rusage := time.Since(began), state.SysUsage().(*syscall.Rusage)
	used := usage{
		wall:     wall,
		cpu:      state.UserTime() + state.SystemTime(),
		peak:     int64(rusage.Maxrss) * 1024,
		fromDisk: int64(rusage.Inblock) * 512,
	}
	if !state.Success() {
		return used, &exec.ExitError{ProcessState: state}
	}
	return used, nil
}

// launch leaves c waiting at the gate, in a process group of its own.
func launch(c command, stdout, stderr, gate *os.File) (group, pid int, err error) {
	reply, replyEnd, err := os.Pipe()
	if err != nil {
		return 0, 0, err
	}
	defer reply.Close()
	defer replyEnd.Close()

	script := launcher
	if c.openFiles > 0 {
		script = fmt.Sprintf("ulimit -n %d || exit; %s", c.openFiles, script)
	}
	shell := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, c.args...)...)
	shell.Env = c.env
	shell.Stdout, shell.Stderr = stdout, stderr
	shell.ExtraFiles = []*os.File{gate, replyEnd}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Run(); err != nil {
		return 0, 0, err
	}
	_, err = fmt.Fscanln(reply, &pid)
	return shell.Process.Pid, pid, err
}
