package podnet

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// routeProtocol tells the route to the Services from the host's own. No routing daemon has this number.
const routeProtocol netlink.RouteProtocol = 107

// ensureServiceRoute is for a host with no default route. The kernel looks for a route before kube-proxy's rules
// change the address, so neither the host nor a pod on its network could reach a Service.
func (n *network) ensureServiceRoute() error {
	if _, err := netlink.RouteGet(n.services.Addr().Next().AsSlice()); !errors.Is(err, unix.ENETUNREACH) {
		return nil
	}
	link, err := linkWith(n.address)
	if err != nil {
		return err
	}
	slog.Info("adding a route", "to", n.services, "device", link.Attrs().Name)
	route := netlink.Route{Dst: ipNet(n.services), LinkIndex: link.Attrs().Index, Src: n.address.AsSlice(), Scope: netlink.SCOPE_LINK, Protocol: routeProtocol}
	if err := netlink.RouteReplace(&route); err != nil {
		return fmt.Errorf("adding a route to %s: %w", n.services, err)
	}
	return nil
}

func removeServiceRoute() error {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	for _, route := range routes {
		err = errors.Join(err, netlink.RouteDel(&route))
	}
	return err
}
