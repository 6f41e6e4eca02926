package steps

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
)

// addresses are those of the machines. The node under test is a.
var addresses = map[string]string{"a": "127.0.0.11", "b": "127.0.0.12", "c": "127.0.0.13", "d": "127.0.0.14", "e": "127.0.0.15"}

const wal = etcd.DataDir + "/member/wal/0"

type member struct {
	ID        uint64
	Name      string
	PeerURLs  []string
	IsLearner bool
}

// node plays the programs and the etcd cluster that the agent finds.
type node struct {
	*testing.T
	ctx    context.Context
	giveUp context.CancelFunc

	// The mutex is the test's, but while a step runs.
	sync.Mutex
	// calls are the programs that ran, without the flags for TLS and endpoints.
	calls []string
	// instead answers the calls that start with its key.
	instead map[string]func(args []string) (string, error)
	members []member
	leader  uint64
	// down holds the names of the machines whose etcd and API server are unhealthy.
	down []string
	// impatient ends a step's wait when it asks an unhealthy machine again, so that no refusal takes its full time.
	impatient bool
	asked     map[string]bool
	// startedWith is etcd.env at etcd's last start.
	startedWith string
	alarms      []string
	// databases are by the machine's name. `endpoints` are those of the etcdctl that runs.
	databases map[string]database
	endpoints string
}

// database has its sizes in MiB.
type database struct{ size, inUse, quota int64 }

func newNode(t *testing.T) *node {
	n := &node{T: t, instead: map[string]func([]string) (string, error){}, databases: map[string]database{}}
	n.Lock()
	n.write(map[string]string{disk.State + "/name": "a", disk.State + "/mark": "disk-a"})
	for _, path := range []string{"/usr/bin/systemctl", "/usr/bin/journalctl", "/usr/bin/getent", "/usr/sbin/nft",
		disk.Bin + "/etcdctl", disk.Bin + "/etcdutl", disk.Bin + "/ctr"} {
		check(t, disk.Link(path, standIn))
	}
	programs, err := net.Listen("unix", standInSocket)
	check(t, err)
	go func() {
		for connection, err := programs.Accept(); err == nil; connection, err = programs.Accept() {
			var args []string
			if json.NewDecoder(connection).Decode(&args) == nil {
				_ = json.NewEncoder(connection).Encode(n.answer(args))
			}
			connection.Close()
		}
	}()
	config := &tls.Config{Certificates: []tls.Certificate{n.certificate()}}
	for _, port := range []string{":2379", ":2380", ":6443"} {
		listener, err := tls.Listen("tcp4", port, config)
		check(t, err)
		go (&http.Server{Handler: n, ErrorLog: log.New(io.Discard, "", 0)}).Serve(listener)
	}
	return n
}

// certificate writes one that is every CA, server and client.
func (n *node) certificate() tls.Certificate {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	n.check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	for _, address := range addresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	n.check(err)
	key, err := x509.MarshalECPrivateKey(private)
	n.check(err)
	for _, name := range []string{"etcd/ca", "etcd/server", "etcd/peer", "server-ca", "operator", "apiserver-etcd-client"} {
		n.write(map[string]string{
			disk.PKI + "/" + name + ".crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
			disk.PKI + "/" + name + ".key": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key})),
		})
	}
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}
}

func (n *node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.Lock()
	defer n.Unlock()
	address := strings.Replace(r.Host, "127.0.0.1:", addresses["a"]+":", 1)
	if r.URL.Path == "/health" && slices.ContainsFunc(n.alarms, func(alarm string) bool { return alarm != r.FormValue("exclude") }) {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	// The peer port answers with or without quorum.
	if r.URL.Path == "/version" || !slices.ContainsFunc(n.down, func(name string) bool { return strings.HasPrefix(address, addresses[name]+":") }) {
		return
	}
	if n.impatient && n.asked[address] {
		n.giveUp()
	}
	n.asked[address] = true
	w.WriteHeader(http.StatusServiceUnavailable)
}

func (n *node) answer(args []string) reply {
	n.Lock()
	defer n.Unlock()
	args[0], n.endpoints = filepath.Base(args[0]), flagOf(args, "--endpoints")
	args = slices.DeleteFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"--cacert", "--cert", "--key", "--endpoints", "--write-out", "--quiet", "--namespace"}, name)
	})
	call, play := strings.Join(args, " "), n.play
	n.calls = append(n.calls, call)
	for start, other := range n.instead {
		if strings.HasPrefix(call, start) {
			play = other
		}
	}
	output, err := play(args)
	if err != nil {
		return reply{err.Error(), 1}
	}
	return reply{output, 0}
}

func fails([]string) (string, error) { return "", errors.New("it fails") }

func flagOf(args []string, name string) string {
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, name+"="); found {
			return value
		}
	}
	return ""
}

func inJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

// sealed ends in its hash, as etcd's snapshots do.
func sealed(content string) string {
	sum := sha256.Sum256([]byte(content))
	return content + string(sum[:])
}

func (n *node) play(args []string) (string, error) {
	is := func(start string) bool { return strings.HasPrefix(strings.Join(args, " "), start) }
	named := func(m member) bool { return fmt.Sprintf("%x", m.ID) == args[3] }
	switch {
	case is("systemctl start etcd"), is("systemctl restart etcd"):
		n.startedWith = disk.Fact("etcd.env")
		if !etcd.HasData() {
			return "", disk.Write(wal, []byte("fresh"), 0o600)
		}
	case is("systemctl show"):
		return "ActiveState=active", nil
	case is("etcdctl member list"):
		return inJSON(map[string]any{"members": n.members})
	case is("etcdctl member add"):
		// A member has no name until it has started.
		added := member{0xff, "", []string{flagOf(args, "--peer-urls")}, slices.Contains(args, "--learner")}
		n.members = append(n.members, added)
		return inJSON(map[string]any{"member": added, "members": n.members})
	case is("etcdctl member promote"):
		index := slices.IndexFunc(n.members, named)
		if index < 0 || !n.members[index].IsLearner {
			return "", errors.New("can only promote a learner")
		}
		n.members[index].IsLearner = false
	case is("etcdctl member remove"):
		n.members = slices.DeleteFunc(n.members, named)
	case is("etcdctl endpoint status"):
		return n.status()
	case is("etcdctl defrag"):
		own := n.databases["a"]
		own.size = own.inUse
		n.databases["a"] = own
	case is("etcdctl snapshot save"):
		return "", os.WriteFile(args[3], []byte(sealed("data")), 0o600)
	case is("etcdutl snapshot restore"):
		folder := flagOf(args, "--data-dir")
		if disk.Exists(folder) {
			return "", errors.New("data-dir exists")
		}
		content, err := os.ReadFile(args[3])
		return "", errors.Join(err, disk.Write(folder+"/member/wal/0", content, 0o600))
	case is("ctr plugins list"):
		return "cri ok", nil
	case is("getent passwd admin"):
		return "admin:x:0:0::/home/admin:/bin/sh", nil
	}
	return "", nil
}

func (n *node) status() (string, error) {
	held := n.databases["a"]
	for name, address := range addresses {
		if strings.Contains(n.endpoints, address) {
			held = n.databases[name]
		}
	}
	var raised []string
	for _, alarm := range n.alarms {
		raised = append(raised, "memberID:11 alarm:"+alarm+" ")
	}
	return inJSON([]object{{"Status": object{"header": object{"revision": 7}, "leader": n.leader, "errors": raised,
		"dbSize": held.size << 20, "dbSizeInUse": held.inUse << 20, "dbSizeQuota": cmp.Or(held.quota, 2048) << 20}}})
}

// cluster makes these machines voting members. Each one's id is its name, read as hexadecimal.
func (n *node) cluster(names string) {
	n.members = nil
	for _, name := range strings.Fields(names) {
		n.members = append(n.members, member{ID: uint64(name[0]-'a') + 0xa, Name: name, PeerURLs: []string{"https://" + addresses[name] + ":2380"}})
	}
}

// do lets the programs and servers answer while the agent works.
func (n *node) do(work func(context.Context) error) error {
	n.ctx, n.giveUp = context.WithCancel(n.Context())
	defer n.giveUp()
	n.calls, n.asked = nil, map[string]bool{}
	n.Unlock()
	defer n.Lock()
	return work(n.ctx)
}

// step gives a step its input as JSON, and returns what it printed.
func (n *node) step(main func(context.Context, []string) error, input any, args ...string) (string, error) {
	text, err := inJSON(input)
	n.check(err)
	return n.feed(main, text, args...)
}

func (n *node) feed(main func(context.Context, []string) error, text string, args ...string) (string, error) {
	n.write(map[string]string{"/tmp/stdin": text})
	defer func(in, out *os.File) { os.Stdin, os.Stdout = in, out }(os.Stdin, os.Stdout)
	in, inErr := os.Open("/tmp/stdin")
	out, outErr := os.Create("/tmp/stdout")
	n.check(inErr, outErr)
	defer in.Close()
	defer out.Close()
	os.Stdin, os.Stdout = in, out
	err := n.do(func(ctx context.Context) error { return main(ctx, args) })
	return strings.TrimSpace(read("/tmp/stdout")), err
}

func (n *node) check(errs ...error) {
	n.Helper()
	check(n.T, errs...)
}

func (n *node) refused(err error, code string) {
	n.Helper()
	if err == nil || fault.Of(err).Code != code {
		n.Fatalf("want %s, got %v", code, err)
	}
}

func (n *node) write(files map[string]string) {
	n.Helper()
	for path, content := range files {
		n.check(disk.Write(path, []byte(content), 0o600))
	}
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// holds takes "" for a path that must not be there.
func (n *node) holds(want map[string]string) {
	n.Helper()
	for path, content := range want {
		if got := read(path); got != content || disk.Exists(path) != (content != "") {
			n.Errorf("%s holds %q (it exists: %v), want %q", path, got, disk.Exists(path), content)
		}
	}
}

// changed compares the last step's calls, less those that only ask.
func (n *node) changed(want ...string) {
	n.Helper()
	got := slices.DeleteFunc(slices.Clone(n.calls), func(call string) bool {
		return slices.ContainsFunc([]string{"systemctl show", "journalctl", "etcdctl member list", "etcdctl endpoint status"},
			func(start string) bool { return strings.HasPrefix(call, start) })
	})
	if !slices.Equal(got, want) {
		n.Errorf("it ran %q, want %q", got, want)
	}
}
