package vrrp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// vipLifetime is how many seconds the kernel keeps the VIP after the daemon has stopped renewing it.
const vipLifetime = 3

// wire is the daemon's hold on the network: its sockets, and the link that has its address.
type wire struct {
	self, vip netip.Addr
	id        uint8
	link      netlink.Link
	adverts   *net.IPConn
	arp       int
}

func openWire(self, vip netip.Addr, id uint8) (w *wire, err error) {
	w = &wire{self: self, vip: vip, id: id}
	if err = w.findLink(); err != nil {
		return nil, err
	}
	config := net.ListenConfig{Control: setTTL}
	socket, err := config.ListenPacket(context.Background(), fmt.Sprint("ip4:", protocol), self.String())
	if err != nil {
		return nil, err
	}
	w.adverts = socket.(*net.IPConn)
	// With protocol 0 it only sends.
	if w.arp, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err != nil {
		socket.Close()
		return nil, fmt.Errorf("opening a socket for ARP: %w", err)
	}
	return w, nil
}

func setTTL(_, _ string, socket syscall.RawConn) (failure error) {
	err := socket.Control(func(fd uintptr) { failure = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_TTL, 255) })
	return errors.Join(err, failure)
}

func (w *wire) close() {
	w.adverts.Close()
	unix.Close(w.arp)
}

func (w *wire) findLink() error {
	all, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	// A listing that raced with a change is good enough if it has the address.
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return fmt.Errorf("listing addresses: %w", err)
	}
	index := slices.IndexFunc(all, func(found netlink.Addr) bool { return found.IP.Equal(w.self.AsSlice()) })
	if index < 0 {
		return fmt.Errorf("no link has the address %s", w.self)
	}
	link, err := netlink.LinkByIndex(all[index].LinkIndex)
	if err == nil {
		w.link = link
	}
	return err
}

// address has host scope: the kernel answers for it, but never picks it as the source of a connection or for masquerading.
func (w *wire) address() *netlink.Addr {
	return &netlink.Addr{
		IPNet: &net.IPNet{IP: w.vip.AsSlice(), Mask: net.CIDRMask(32, 32)}, Scope: unix.RT_SCOPE_HOST,
		ValidLft: vipLifetime, PreferedLft: vipLifetime,
	}
}

func (w *wire) hold() error {
	if err := netlink.AddrReplace(w.link, w.address()); err != nil {
		// The link may have been made anew, as a bond or a VLAN is when the network restarts.
		return errors.Join(fmt.Errorf("adding %s to %s: %w", w.vip, w.link.Attrs().Name, err), w.findLink())
	}
	return nil
}

func (w *wire) release() error {
	if err := netlink.AddrDel(w.link, w.address()); err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) {
		return fmt.Errorf("removing %s from %s: %w", w.vip, w.link.Attrs().Name, err)
	}
	return nil
}

// announce broadcasts an ARP request from the VIP for the VIP.
func (w *wire) announce() error {
	link, err := netlink.LinkByIndex(w.link.Attrs().Index)
	if err != nil {
		return err
	}
	ethernetIPv4Request := []byte{0, 1, 8, 0, 6, 4, 0, 1}
	packet := slices.Concat(ethernetIPv4Request, link.Attrs().HardwareAddr, w.vip.AsSlice(), make([]byte, 6), w.vip.AsSlice())
	everyone := &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP)),
		Ifindex:  link.Attrs().Index, Halen: 6, Addr: [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	}
	if err := unix.Sendto(w.arp, packet, 0, everyone); err != nil {
		return fmt.Errorf("sending gratuitous ARP: %w", err)
	}
	return nil
}

func (w *wire) advertise(peers []netip.Addr, priority uint8) error {
	message := advert{source: w.self, vip: w.vip, id: w.id, priority: priority, interval: advertInterval}
	failure := w.adverts.SetWriteDeadline(time.Now().Add(advertInterval))
	for _, peer := range peers {
		_, err := w.adverts.WriteToIP(message.encode(peer), &net.IPAddr{IP: peer.AsSlice()})
		failure = errors.Join(failure, err)
	}
	return failure
}

// listen passes on the well-formed adverts for this id and VIP, until the wire is closed.
func (w *wire) listen(ctx context.Context, heard chan<- advert) {
	buffer := make([]byte, 1500)
	for {
		length, sender, err := w.adverts.ReadFromIP(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue
		}
		source, _ := netip.AddrFromSlice(sender.IP)
		if message, err := decode(source.Unmap(), w.self, buffer[:length]); err == nil && message.id == w.id && message.vip == w.vip {
			select {
			case heard <- message:
			case <-ctx.Done():
				return
			}
		}
	}
}
