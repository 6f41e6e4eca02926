package main

import (
	"os/exec"
	"runtime"
	"syscall"
)

// The signal comes when the starting thread ends, so main must keep the thread that lives as long as the process.
func init() { runtime.LockOSThread() }

func endWithParent(child *exec.Cmd) {
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
