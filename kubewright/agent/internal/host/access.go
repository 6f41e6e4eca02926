package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/systemd"
)

// Access says who may log in.
type Access struct {
	User string
	Keys []string
	// FirstKey came with the user data. It goes, and the host key that came with it.
	FirstKey string `json:"first_key"`
}

// Lines with this ending are kubewright's to add and remove. All others stay.
const keyMark = " # kubewright"

func withKeys(text string, keys []string, revoked string) string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		return strings.HasSuffix(strings.TrimSpace(line), keyMark) || (revoked != "" && strings.Contains(line, revoked))
	})
	text = strings.Join(lines, "")
	if len(keys) > 0 && text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	for _, key := range keys {
		text += strings.TrimSpace(key) + keyMark + "\n"
	}
	return text
}

type account struct {
	home     string
	uid, gid int
}

// lookUp asks getent, which unlike a static binary knows users from LDAP and the like.
func lookUp(ctx context.Context, user string) (account, error) {
	entry, err := systemd.Run(ctx, "getent", "passwd", user)
	fields := strings.Split(entry, ":")
	if err != nil || len(fields) < 6 {
		return account{}, fmt.Errorf("no user %q: %v", user, err)
	}
	uid, _ := strconv.Atoi(fields[2])
	gid, _ := strconv.Atoi(fields[3])
	return account{fields[5], uid, gid}, nil
}

func (a account) editKeys(ctx context.Context, path string, keys []string, revoked string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		// Flatcar and others link it to a file that they generate.
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	before, _ := os.ReadFile(path)
	after := withKeys(string(before), keys, revoked)
	if after == string(before) {
		return nil
	}
	if folder := filepath.Dir(path); !disk.Exists(folder) {
		if err := errors.Join(os.Mkdir(folder, 0o700), os.Chown(folder, a.uid, a.gid)); err != nil {
			return err
		}
	}
	// sshd reads the file as its user, who must not be locked out if this step is killed before the chown.
	if err := errors.Join(disk.Write(path, []byte(after), 0o644), os.Chown(path, a.uid, a.gid), os.Chmod(path, 0o600)); err != nil {
		return err
	}
	if systemd.Has("restorecon") {
		_ = systemd.Change(ctx, "restorecon", "-R", filepath.Dir(path))
	}
	return nil
}

// Revoke takes kubewright's keys from a user who no longer logs in, if the account still exists.
func Revoke(ctx context.Context, user string) error {
	if _, err := lookUp(ctx, user); err != nil {
		return nil
	}
	return Access{User: user}.Grant(ctx)
}

// Grant makes the listed keys the only ones of kubewright's that open this node.
func (access Access) Grant(ctx context.Context) error {
	user, err := lookUp(ctx, access.User)
	if err != nil {
		return err
	}
	first := ""
	if fields := strings.Fields(access.FirstKey); len(fields) > 1 {
		first = fields[1]
	}
	folder := filepath.Join(user.home, ".ssh")
	if err := user.editKeys(ctx, folder+"/authorized_keys", access.Keys, first); err != nil || first == "" {
		return err
	}
	fragments, _ := filepath.Glob(folder + "/authorized_keys.d/*")
	for _, path := range append(fragments, "/root/.ssh/authorized_keys") {
		owner, keys := user, []string(nil)
		if !strings.HasPrefix(path, folder) {
			owner = account{}
		} else if filepath.Base(path) == "kubewright" {
			keys = access.Keys // Flatcar rebuilds authorized_keys from these fragments.
		}
		if err := owner.editKeys(ctx, path, keys, first); err != nil {
			return err
		}
	}
	return retireFirstHostKey(ctx)
}

// retireFirstHostKey replaces the key that anything on the node can read in the user data.
func retireFirstHostKey(ctx context.Context) error {
	const key, done = "/etc/ssh/ssh_host_ecdsa_key", "first-host-key-retired"
	if disk.Fact(done) != "" {
		return nil
	}
	if disk.Exists("/etc/cloud") {
		// Else a new instance id would bring both first keys back, and every boot could rename the host.
		if err := disk.Write("/etc/cloud/cloud-init.disabled", nil, 0o644); err != nil {
			return err
		}
	}
	_, _ = os.Remove(key), os.Remove(key+".pub")
	if err := systemd.Change(ctx, "ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", key); err != nil {
		return err
	}
	for _, unit := range []string{"ssh.service", "sshd.service"} {
		if systemd.Show(ctx, unit).Active() {
			if err := systemd.Change(ctx, "systemctl", "reload", unit); err != nil {
				return err
			}
			break
		}
	}
	return disk.Write(filepath.Join(disk.State, done), []byte("yes"), 0o600)
}
