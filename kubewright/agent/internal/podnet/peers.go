package podnet

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// ensurePeers gives each peer three entries: its range goes to its gateway, that has its MAC, and that is at its address.
func ensurePeers(device netlink.Link, peers map[netip.Prefix]netip.Addr) error {
	index := device.Attrs().Index
	forwarding, neighbours := map[netip.Addr]netlink.Neigh{}, map[netip.Addr]netlink.Neigh{}
	for subnet, address := range peers {
		entry := netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, HardwareAddr: macFor(address)}
		entry.Family, entry.IP = unix.AF_INET, subnet.Addr().AsSlice()
		neighbours[subnet.Addr()] = entry
		entry.Family, entry.IP, entry.Flags = unix.AF_BRIDGE, address.AsSlice(), netlink.NTF_SELF
		forwarding[address] = entry
	}
	err := errors.Join(ensureEntries(index, unix.AF_BRIDGE, forwarding), ensureEntries(index, unix.AF_INET, neighbours), ensureRoutes(device, peers))
	if err != nil {
		return fmt.Errorf("routing to other nodes: %w", err)
	}
	return nil
}

// ensureEntries makes the device's neighbour table or FDB hold the missing entries, which it strikes off as it finds them.
func ensureEntries(index, family int, missing map[netip.Addr]netlink.Neigh) error {
	all, err := netlink.NeighList(index, family)
	if err != nil {
		return err
	}
	for _, found := range all {
		wanted, ok := missing[addrOf(found.IP)]
		switch permanent := found.State&netlink.NUD_PERMANENT != 0; {
		case ok && permanent && bytes.Equal(found.HardwareAddr, wanted.HardwareAddr):
			delete(missing, addrOf(found.IP))
		case permanent:
			err = errors.Join(err, netlink.NeighDel(&found))
		}
	}
	for _, entry := range missing {
		err = errors.Join(err, netlink.NeighSet(&entry))
	}
	return err
}

func ensureRoutes(device netlink.Link, peers map[netip.Prefix]netip.Addr) error {
	all, err := netlink.RouteList(device, netlink.FAMILY_V4)
	if err != nil {
		return err
	}
	present := map[netip.Prefix]bool{}
	for _, found := range all {
		subnet := prefixOf(found.Dst)
		if _, wanted := peers[subnet]; wanted && addrOf(found.Gw) == subnet.Addr() {
			present[subnet] = true
		} else {
			err = errors.Join(err, netlink.RouteDel(&found))
		}
	}
	for subnet := range peers {
		if !present[subnet] {
			route := netlink.Route{LinkIndex: device.Attrs().Index, Dst: ipNet(subnet), Gw: subnet.Addr().AsSlice(), Flags: int(netlink.FLAG_ONLINK)}
			err = errors.Join(err, netlink.RouteReplace(&route))
		}
	}
	return err
}
