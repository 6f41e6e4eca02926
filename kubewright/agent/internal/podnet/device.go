package podnet

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	deviceName = "kubewright.1"
	vni        = 1
	port       = 8472
	overhead   = 50 // outer IPv4, UDP and VXLAN headers, and the inner Ethernet header
)

func ensureDevice(address netip.Addr, wanted plan) (netlink.Link, error) {
	underlay, err := linkWith(address)
	if err != nil {
		return nil, err
	}
	mtu, mac := underlay.Attrs().MTU-overhead, macFor(wanted.identity)
	attributes := netlink.NewLinkAttrs()
	attributes.Name, attributes.MTU, attributes.HardwareAddr = deviceName, mtu, mac
	device, err := ensureVXLAN(&netlink.Vxlan{LinkAttrs: attributes, VxlanId: vni, Port: port, VtepDevIndex: underlay.Attrs().Index, SrcAddr: address.AsSlice()})
	if err != nil {
		return nil, err
	}
	actual := device.Attrs()
	if actual.MTU != mtu {
		err = netlink.LinkSetMTU(device, mtu)
		actual.MTU = mtu
	}
	if !bytes.Equal(actual.HardwareAddr, mac) {
		err = errors.Join(err, netlink.LinkSetHardwareAddr(device, mac))
	}
	err = errors.Join(err, disableChecksumOffload())
	if actual.Flags&net.FlagUp == 0 {
		err = errors.Join(err, netlink.LinkSetUp(device))
	}
	if wanted.subnet.IsValid() {
		err = errors.Join(err, ensureOnlyAddress(device, netip.PrefixFrom(wanted.subnet.Addr(), 32)))
	}
	if err != nil {
		return nil, fmt.Errorf("configuring %s: %w", deviceName, err)
	}
	return device, nil
}

func ensureVXLAN(wanted *netlink.Vxlan) (netlink.Link, error) {
	link, err := findLink(deviceName)
	if err != nil {
		return nil, err
	}
	if found, ok := link.(*netlink.Vxlan); ok && found.VxlanId == vni && found.Port == port && !found.Learning &&
		found.VtepDevIndex == wanted.VtepDevIndex && found.SrcAddr.Equal(wanted.SrcAddr) {
		return link, nil
	}
	if err := removeLink(deviceName); err != nil {
		return nil, err
	}
	if err := netlink.LinkAdd(wanted); errors.Is(err, unix.EEXIST) {
		return nil, fmt.Errorf("another VXLAN device, such as flannel.1, has VNI %d on UDP port %d: remove it", vni, port)
	} else if err != nil {
		return nil, fmt.Errorf("creating the VXLAN device %s: %w", deviceName, err)
	}
	slog.Info("created", "device", deviceName, "mtu", wanted.MTU)
	return netlink.LinkByName(deviceName)
}

func linkWith(address netip.Addr) (netlink.Link, error) {
	all, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil {
		return nil, fmt.Errorf("listing addresses: %w", err)
	}
	for _, found := range all {
		if addrOf(found.IP) == address {
			return netlink.LinkByIndex(found.LinkIndex)
		}
	}
	return nil, fmt.Errorf("no link has the address %s", address)
}

// findLink returns nil if there is none.
func findLink(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		return nil, nil
	}
	return link, err
}

func removeLink(name string) error {
	link, err := findLink(name)
	if link != nil {
		err = netlink.LinkDel(link)
	}
	if err != nil {
		return fmt.Errorf("removing %s: %w", name, err)
	}
	return nil
}

func ensureOnlyAddress(link netlink.Link, wanted netip.Prefix) error {
	present, err := removeOtherAddresses(link, wanted)
	if err != nil || present {
		return err
	}
	return netlink.AddrReplace(link, &netlink.Addr{IPNet: ipNet(wanted)})
}

func removeOtherAddresses(link netlink.Link, keep netip.Prefix) (present bool, err error) {
	all, err := netlink.AddrList(link, netlink.FAMILY_V4)
	for _, found := range all {
		if prefixOf(found.IPNet) == keep {
			present = true
			continue
		}
		slog.Info("removing an old address", "device", link.Attrs().Name, "address", found.IPNet)
		err = errors.Join(err, netlink.AddrDel(link, &found))
	}
	return present, err
}

// disableChecksumOffload avoids a kernel fault: a packet that was NATed and then encapsulated can leave with a wrong checksum.
func disableChecksumOffload() error {
	enabled, err := ethtool(unix.ETHTOOL_GTXCSUM, 0)
	if err == nil && enabled != 0 {
		_, err = ethtool(unix.ETHTOOL_STXCSUM, 0)
	}
	return err
}

func ethtool(command, argument uint32) (uint32, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(socket)
	value := struct{ command, data uint32 }{command, argument}
	request := struct {
		name  [unix.IFNAMSIZ]byte
		value unsafe.Pointer
		_     [16]byte // the rest of struct ifreq
	}{value: unsafe.Pointer(&value)}
	copy(request.name[:], deviceName)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return 0, fmt.Errorf("checksum offload: %w", errno)
	}
	return value.data, nil
}
