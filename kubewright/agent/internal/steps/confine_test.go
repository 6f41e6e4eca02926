// Package steps tests the steps that use a node's real paths, ports and programs. Each test runs on a node of its own:
// a process in new namespaces, whose root is an empty tmpfs. Without the right to make those, it is skipped.
package steps

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	rootVariable = "KUBEWRIGHT_TEST_ROOT"
	// idleVariable makes this program one that only runs until its input ends.
	idleVariable = "KUBEWRIGHT_TEST_IDLE"
	// Every program on the node is a link to standIn, which asks the test at standInSocket what to do.
	standIn, standInSocket = "/stand-in", "/stand-in.sock"
)

type reply struct {
	Output string
	Status int
}

func TestMain(m *testing.M) {
	if os.Getenv(idleVariable) != "" {
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	if program, _ := os.Executable(); program != standIn {
		os.Exit(m.Run())
	}
	answer := reply{"the test did not answer", 99}
	if connection, err := net.Dial("unix", standInSocket); err == nil && json.NewEncoder(connection).Encode(os.Args) == nil {
		_ = json.NewDecoder(connection).Decode(&answer)
	}
	fmt.Print(answer.Output)
	syscall.Exit(answer.Status) // os.Exit lingers for a second under the race detector.
}

// confined runs the test again in a process that can reach nothing of this machine, and calls body only there.
func confined(t *testing.T, body func(*node)) {
	if root := os.Getenv(rootVariable); root != "" {
		enter(t, root)
		body(newNode(t))
		return
	}
	t.Parallel()
	command := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.timeout=2m",
		"-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	command.Env = []string{rootVariable + "=" + t.TempDir()}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL,
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC}
	if os.Getuid() != 0 {
		command.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		t.Skipf("no namespaces: %v", err)
	}
	if err := command.Wait(); err == nil && strings.Contains(output.String(), "--- SKIP") {
		t.Skip(output.String())
	} else if err != nil || !strings.Contains(output.String(), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("%v\n%s", err, &output)
	}
}

// enter returns only inside the new root. Nothing of the machine is mounted there, so nothing of it can be deleted.
func enter(t *testing.T, root string) {
	if os.Getpid() != 1 {
		t.Fatalf("%s is set outside a test's namespaces", rootVariable)
	}
	mount := func(kind, target string, flags uintptr) {
		if err := unix.Mount(kind, target, kind, flags, ""); err != nil {
			t.Skipf("cannot mount %s: %v", target, err)
		}
	}
	mount("", "/", unix.MS_REC|unix.MS_PRIVATE)
	mount("tmpfs", root, 0)
	for _, folder := range []string{"proc", "tmp", "lib", "dev"} {
		check(t, os.Mkdir(filepath.Join(root, folder), 0o755))
	}
	// Read-only, since most sysctls belong to no namespace.
	mount("proc", root+"/proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC)
	check(t, os.Symlink("lib", root+"/lib64"), os.WriteFile(root+os.DevNull, nil, 0o666))
	for target, source := range ownFiles(t) {
		from, err := os.Open(source)
		check(t, err, os.MkdirAll(filepath.Dir(root+target), 0o755))
		to, err := os.OpenFile(root+target, os.O_CREATE|os.O_WRONLY, 0o755)
		check(t, err)
		_, err = io.Copy(to, from)
		check(t, err, from.Close(), to.Close())
	}
	check(t, unix.Chroot(root))
	check(t, os.Chdir("/"))
	loopback, err := netlink.LinkByName("lo")
	check(t, err)
	check(t, netlink.LinkSetUp(loopback))
}

// ownFiles are this program and, if it was built with cgo, its loader and libraries, by their paths on the node.
func ownFiles(t *testing.T) map[string]string {
	files := map[string]string{standIn: "/proc/self/exe"}
	program, err := elf.Open(files[standIn])
	check(t, err)
	defer program.Close()
	if section := program.Section(".interp"); section != nil {
		name, err := io.ReadAll(section.Open())
		check(t, err)
		loader := strings.TrimRight(string(name), "\x00")
		files[loader] = loader
	}
	mapped, err := os.ReadFile("/proc/self/maps")
	check(t, err)
	for _, field := range strings.Fields(string(mapped)) {
		if name := filepath.Base(field); strings.HasPrefix(name, "lib") && strings.Contains(name, ".so") {
			files["/lib/"+name] = field
		}
	}
	return files
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
