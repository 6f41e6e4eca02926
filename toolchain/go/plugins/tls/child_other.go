//go:build !linux

package main

import "os/exec"

// Only Linux has a parent-death signal. Elsewhere the child ends when the engine kills the plugin's process group.
func endWithParent(*exec.Cmd) {}
