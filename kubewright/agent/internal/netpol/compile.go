package netpol

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

type compiler struct {
	compiled
	pods        []pod // in the order of compiled.Pods
	namespaces  map[string]namespace
	byNamespace map[string][]int
	peerSets    map[string]int // by content
	selections  map[string]int // by namespace and selectors, which most policies repeat
}

// compile gives the same result for the same objects, so that all controllers agree.
func compile(policies map[string]policy, pods map[string]pod, namespaces map[string]namespace) compiled {
	if len(policies) == 0 {
		return compiled{}
	}
	c := compiler{compiled: compiled{Enforced: true}, namespaces: namespaces,
		byNamespace: map[string][]int{}, peerSets: map[string]int{}, selections: map[string]int{}}
	c.addPods(pods)
	unguarded := maps.Clone(namespaces)
	for _, key := range slices.Sorted(maps.Keys(policies)) {
		c.addPolicy(policies[key])
		delete(unguarded, policies[key].Metadata.Namespace)
	}
	for name := range unguarded {
		c.Unguarded = append(c.Unguarded, namespaceID(name))
	}
	slices.Sort(c.Unguarded)
	for _, each := range []*direction{&c.Ingress, &c.Egress} {
		slices.Sort(each.Isolated)
		each.Isolated = slices.Compact(each.Isolated)
	}
	return c.compiled
}

func (c *compiler) addPods(pods map[string]pod) {
	claims := map[netip.Addr]int{}
	for _, key := range slices.Sorted(maps.Keys(pods)) {
		each := pods[key]
		// A pod whose namespace has not arrived yet stays cut off: a NotIn would match the missing labels.
		if _, known := c.namespaces[each.Metadata.Namespace]; known && each.onPodNetwork() {
			c.pods = append(c.pods, each)
			claims[each.address()]++
		}
	}
	for index, each := range c.pods {
		name := each.Metadata
		entry := compiledPod{ID: podID(name.Namespace, name.Name, cmp.Or(name.Annotations.Mirror, name.UID))}
		// Of two pods that report one address, one has lost it. Until that is settled, it gives the rights of neither.
		if claims[each.address()] == 1 {
			entry.Address = each.address()
		}
		c.Pods = append(c.Pods, entry)
		c.byNamespace[name.Namespace] = append(c.byNamespace[name.Namespace], index)
	}
}

func (c *compiler) selected(namespace string, by selector) []int {
	return slices.DeleteFunc(slices.Clone(c.byNamespace[namespace]), func(index int) bool { return !by.matches(c.pods[index].Metadata.Labels) })
}

func (c *compiler) addPolicy(p policy) {
	home := p.Metadata.Namespace
	pods := c.selected(home, p.Spec.PodSelector)
	if len(pods) == 0 {
		return
	}
	if slices.Contains(p.Spec.PolicyTypes, "Ingress") {
		c.Ingress.Isolated = append(c.Ingress.Isolated, pods...)
		for _, each := range p.Spec.Ingress {
			peers := c.peersOf(home, each.From)
			c.allowNumbered(&c.Ingress, pods, peers, each.Ports)
			c.forNamed(each.Ports, pods, func(listening []int, protocol string, port span) {
				c.allow(&c.Ingress, rule{listening, peers, protocol, []span{port}})
			})
		}
	}
	if slices.Contains(p.Spec.PolicyTypes, "Egress") {
		c.Egress.Isolated = append(c.Egress.Isolated, pods...)
		for _, each := range p.Spec.Egress {
			peers := c.peersOf(home, each.To)
			c.allowNumbered(&c.Egress, pods, peers, each.Ports)
			if slices.ContainsFunc(each.Ports, func(port policyPort) bool { _, named := port.Port.(string); return named }) {
				c.forNamed(each.Ports, c.podsIn(c.Peers[peers]), func(listening []int, protocol string, port span) {
					c.allow(&c.Egress, rule{pods, c.peerSet(c.addressesOf(listening)), protocol, []span{port}})
				})
			}
		}
	}
}

func (c *compiler) allow(to *direction, allowed rule) {
	if len(c.Peers[allowed.Peers]) > 0 {
		to.Rules = append(to.Rules, allowed)
	}
}

func (c *compiler) allowNumbered(to *direction, pods []int, peers int, ports []policyPort) {
	if len(ports) == 0 {
		c.allow(to, rule{Pods: pods, Peers: peers})
	}
	byProtocol := map[string][]span{}
	for _, port := range ports {
		switch number := port.Port.(type) {
		case nil:
			byProtocol[port.Protocol] = append(byProtocol[port.Protocol], everyPort)
		case float64:
			byProtocol[port.Protocol] = append(byProtocol[port.Protocol], span{uint32(number), max(uint32(number), port.EndPort)})
		}
	}
	for _, protocol := range slices.Sorted(maps.Keys(byProtocol)) {
		c.allow(to, rule{pods, peers, protocol, merged(byProtocol[protocol])})
	}
}

// forNamed groups the pods that take a connection by the number that each has for a port's name.
func (c *compiler) forNamed(ports []policyPort, destinations []int, use func(listening []int, protocol string, port span)) {
	for _, port := range ports {
		name, named := port.Port.(string)
		if !named {
			continue
		}
		byNumber := map[uint32][]int{}
		for _, index := range destinations {
			for _, number := range c.pods[index].portsNamed(name, port.Protocol) {
				byNumber[number] = append(byNumber[number], index)
			}
		}
		for _, number := range slices.Sorted(maps.Keys(byNumber)) {
			use(slices.Compact(byNumber[number]), port.Protocol, span{number, number})
		}
	}
}

func (c *compiler) peersOf(home string, peers []peer) int {
	if len(peers) == 0 {
		return c.peerSet([]span{everyAddress})
	}
	selectors, _ := json.Marshal(peers)
	key := home + string(selectors)
	if index, done := c.selections[key]; done {
		return index
	}
	var spans []span
	for _, each := range peers {
		pods := cmp.Or(each.PodSelector, &selector{})
		switch {
		case each.IPBlock != nil:
			spans = append(spans, each.IPBlock.spans()...)
		case each.NamespaceSelector != nil:
			for name, found := range c.namespaces {
				if each.NamespaceSelector.matches(found.Metadata.Labels) {
					spans = append(spans, c.addressesOf(c.selected(name, *pods))...)
				}
			}
		case each.PodSelector != nil:
			spans = append(spans, c.addressesOf(c.selected(home, *pods))...)
		}
	}
	c.selections[key] = c.peerSet(spans)
	return c.selections[key]
}

func (c *compiler) peerSet(spans []span) int {
	spans = merged(spans)
	key := fmt.Sprint(spans)
	if _, present := c.peerSets[key]; !present {
		c.peerSets[key] = len(c.Peers)
		c.Peers = append(c.Peers, spans)
	}
	return c.peerSets[key]
}

func (c *compiler) addressesOf(pods []int) (spans []span) {
	for _, index := range pods {
		if address := c.Pods[index].Address; address.IsValid() {
			spans = append(spans, span{numberOf(address), numberOf(address)})
		}
	}
	return spans
}

func (c *compiler) podsIn(spans []span) (pods []int) {
	for index, each := range c.Pods {
		if each.Address.IsValid() && holds(spans, numberOf(each.Address)) {
			pods = append(pods, index)
		}
	}
	return pods
}
