// Package vrrp keeps a virtual IP address on one controller whose API server is ready, by VRRPv3 in unicast.
package vrrp

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/kube"
)

const (
	rereadInterval = 500 * time.Millisecond
	checkTimeout   = 3 * time.Second
	allowedMisses  = 2
	// farewell is how long a controller stays a peer after it left the file. It runs until the end of that `up`,
	// and would take the VIP for itself if it heard no master.
	farewell = 6 * time.Hour
)

type settings struct {
	vip, address                netip.Addr
	id                          uint
	peersFile, checkURL, caFile string
}

func parse(args []string) (s settings, err error) {
	flags := flag.NewFlagSet("vrrp", flag.ContinueOnError)
	flags.TextVar(&s.vip, "vip", netip.Addr{}, "the virtual `IP` address")
	flags.TextVar(&s.address, "address", netip.Addr{}, "this node's `IP` address")
	flags.UintVar(&s.id, "id", 0, "the virtual router's id, 1 to 255")
	flags.StringVar(&s.peersFile, "peers-file", "", "`file` with one member's address on each line")
	flags.StringVar(&s.checkURL, "check-url", "https://127.0.0.1:6443/readyz", "`URL` that must answer for this node to hold the VIP")
	flags.StringVar(&s.caFile, "ca", "", "`file` with the CAs that the checked server is trusted by")
	switch err = flags.Parse(args); {
	case err != nil:
	case !s.vip.Is4() || !s.address.Is4() || s.vip == s.address:
		err = errors.New("--vip and --address must be two different IPv4 addresses")
	case s.id < 1 || s.id > 255:
		err = errors.New("--id must be from 1 to 255")
	case s.peersFile == "" || s.caFile == "":
		err = errors.New("--peers-file and --ca are required")
	default:
		err = kube.RequireHTTPS("--check-url", s.checkURL)
	}
	return s, err
}

func Main(ctx context.Context, args []string) error {
	s, err := parse(args)
	if err != nil {
		return err
	}
	peers, err := readPeers(s.peersFile, s.address)
	if err != nil {
		return err
	}
	wire, err := openWire(s.address, s.vip, uint8(s.id))
	if err != nil {
		return err
	}
	defer wire.close()
	// A daemon that was killed a moment ago has left it there.
	if err := wire.release(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	adverts, verdicts, members := make(chan advert), make(chan bool), make(chan []netip.Addr)
	go wire.listen(ctx, adverts)
	go s.check(ctx, verdicts)
	go s.followPeers(ctx, peers, members)

	m := newMachine(s.address, peers, time.Now())
	trouble := kube.Retry{Task: "hold and advertise the VIP"}
	for {
		var due <-chan time.Time
		if m.state != fault {
			due = time.After(time.Until(m.deadline))
		}
		var todo actions
		before := m.state
		select {
		case <-ctx.Done():
			return perform(wire, m, m.checked(time.Now(), false))
		case m.peers = <-members:
		case healthy := <-verdicts:
			todo = m.checked(time.Now(), healthy)
		case advert := <-adverts:
			todo = m.heard(time.Now(), advert)
		case <-due:
			todo = m.tick(time.Now())
		}
		if err := perform(wire, m, todo); err != nil {
			trouble.Failed(err)
		}
		if m.state != before {
			slog.Info("state changed", "vip", s.vip, "from", before, "to", m.state)
		}
	}
}

func perform(wire *wire, m *machine, todo actions) (err error) {
	if todo.hold {
		if err = wire.hold(); err != nil {
			// A master without the address must make way. The next good check brings it back as a backup.
			todo = m.checked(time.Now(), false)
		}
	}
	if todo.release {
		err = errors.Join(err, wire.release())
	}
	if todo.announce {
		err = errors.Join(err, wire.announce())
	}
	if todo.advertise {
		err = errors.Join(err, wire.advertise(m.peers, priority))
	}
	if todo.resign {
		err = errors.Join(err, wire.advertise(m.peers, resignation))
	}
	return err
}

// verdict is healthy from one good check until more than allowedMisses fail in a row.
type verdict struct {
	healthy bool
	misses  int
}

func (v verdict) after(passed bool) verdict {
	if passed {
		return verdict{healthy: true}
	}
	return verdict{healthy: v.healthy && v.misses < allowedMisses, misses: v.misses + 1}
}

func (s settings) check(ctx context.Context, verdicts chan<- bool) {
	readiness := kube.NewReadiness(s.checkURL, s.caFile)
	defer readiness.Close()
	retry := kube.Retry{Task: "check " + s.checkURL}
	var current verdict
	for {
		err := readiness.Check(ctx, checkTimeout)
		if ctx.Err() != nil {
			return
		}
		if current = current.after(err == nil); err == nil {
			retry.Succeeded()
		} else {
			retry.Failed(err)
		}
		select {
		case verdicts <- current.healthy:
		case <-ctx.Done():
		}
		// A server that is starting is asked more often, since a new cluster waits for the VIP.
		if current.healthy {
			kube.Sleep(ctx, time.Second)
		} else {
			kube.Sleep(ctx, 250*time.Millisecond)
		}
	}
}

// followPeers keeps the last good list while the file is missing or broken.
func (s settings) followPeers(ctx context.Context, first []netip.Addr, members chan<- []netip.Addr) {
	retry := kube.Retry{Task: "read the peers"}
	listed := map[netip.Addr]time.Time{}
	for _, peer := range first {
		listed[peer] = time.Now()
	}
	for kube.Sleep(ctx, rereadInterval) {
		peers, err := readPeers(s.peersFile, s.address)
		if err != nil {
			retry.Failed(err)
			continue
		}
		retry.Succeeded()
		for _, peer := range peers {
			listed[peer] = time.Now()
		}
		maps.DeleteFunc(listed, func(_ netip.Addr, last time.Time) bool { return time.Since(last) > farewell })
		select {
		case members <- slices.Collect(maps.Keys(listed)):
		case <-ctx.Done():
		}
	}
}

func readPeers(path string, self netip.Addr) (peers []netip.Addr, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for index, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		peer, _ := netip.ParseAddr(line)
		if !peer.Is4() {
			return nil, fmt.Errorf("%s:%d: %q is not an IPv4 address", path, index+1, line)
		}
		if peer != self && !slices.Contains(peers, peer) {
			peers = append(peers, peer)
		}
	}
	return peers, nil
}
