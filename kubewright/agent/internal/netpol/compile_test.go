package netpol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var podRange = netip.MustParsePrefix("10.244.0.0/16")

type world struct {
	policies   map[string]policy
	pods       map[string]pod
	namespaces map[string]namespace
}

type packet struct {
	from, to netip.Addr
	protocol string
	port     uint32
}

// The reference follows the API's documentation, one packet at a time, and shares no logic with the compiler.

func (w world) podAt(address netip.Addr) *pod {
	for _, each := range w.pods {
		if each.Status.PodIP == address.String() && !each.Spec.HostNetwork && each.Status.Phase == "Running" {
			return &each
		}
	}
	return nil
}

func selects(s *selector, labels map[string]string) bool {
	if s == nil {
		return true
	}
	all := slices.Clone(s.MatchExpressions)
	for key, value := range s.MatchLabels {
		all = append(all, expression{key, "In", []string{value}})
	}
	return !slices.ContainsFunc(all, func(e expression) bool {
		value, has := labels[e.Key]
		return map[string]bool{"In": !has || !slices.Contains(e.Values, value), "NotIn": has && slices.Contains(e.Values, value), "Exists": !has, "DoesNotExist": has}[e.Operator]
	})
}

func (w world) isPeer(p peer, home string, address netip.Addr) bool {
	if p.IPBlock != nil {
		within := func(text string) bool { return netip.MustParsePrefix(text).Contains(address) }
		return within(p.IPBlock.CIDR) && !slices.ContainsFunc(p.IPBlock.Except, within)
	}
	other := w.podAt(address)
	if other == nil || p.NamespaceSelector == nil && other.Metadata.Namespace != home {
		return false
	}
	return selects(p.NamespaceSelector, w.namespaces[other.Metadata.Namespace].Metadata.Labels) && selects(p.PodSelector, other.Metadata.Labels)
}

func (w world) isPort(p policyPort, sent packet) bool {
	if p.Protocol != sent.protocol {
		return false
	}
	switch port := p.Port.(type) {
	case float64:
		return sent.port == uint32(port) || sent.port > uint32(port) && sent.port <= p.EndPort
	case string:
		target, listens := w.podAt(sent.to), func(c container) bool { return slices.Contains(c.Ports, containerPort{port, sent.protocol, sent.port}) }
		return target != nil && (slices.ContainsFunc(target.Spec.Containers, listens) ||
			slices.ContainsFunc(target.Spec.InitContainers, func(c container) bool { return c.RestartPolicy == "Always" && listens(c) }))
	}
	return true
}

func (w world) allows(kind string, own, other netip.Addr, sent packet) bool {
	subject, isolated := w.podAt(own), false
	for _, p := range w.policies {
		if p.Metadata.Namespace != subject.Metadata.Namespace || !selects(&p.Spec.PodSelector, subject.Metadata.Labels) || !slices.Contains(p.Spec.PolicyTypes, kind) {
			continue
		}
		isolated = true
		for _, r := range map[string][]policyRule{"Ingress": p.Spec.Ingress, "Egress": p.Spec.Egress}[kind] {
			peers := slices.Concat(r.From, r.To)
			if (len(peers) == 0 || slices.ContainsFunc(peers, func(each peer) bool { return w.isPeer(each, p.Metadata.Namespace, other) })) &&
				(len(r.Ports) == 0 || slices.ContainsFunc(r.Ports, func(each policyPort) bool { return w.isPort(each, sent) })) {
				return true
			}
		}
	}
	return !isolated || own == other
}

// The rules are read back from the text that nft gets.

type match struct {
	field string
	spans [][2]string
}

var matchText = regexp.MustCompile(`(ip saddr \. ip daddr|ip [sd]addr|\w+ dport) \{ ([^}]+) \} `)

func readChain(t *testing.T, text, name string) (accepts [][]match) {
	_, body, _ := strings.Cut(text, "chain "+name+" {\n")
	body, _, ends := strings.Cut(body, "\t\tdrop\n\t}")
	if !ends {
		t.Fatalf("%s does not end in a drop:\n%s", name, text)
	}
	for line := range strings.Lines(body) {
		if strings.TrimSpace(matchText.ReplaceAllString(line, "")) != "accept" {
			t.Fatalf("cannot read %q", line)
		}
		var matches []match
		for _, found := range matchText.FindAllStringSubmatch(line, -1) {
			m := match{field: found[1]}
			for element := range strings.SplitSeq(found[2], ", ") {
				ends := strings.Split(element, "-")
				m.spans = append(m.spans, [2]string{ends[0], ends[len(ends)-1]})
			}
			matches = append(matches, m)
		}
		accepts = append(accepts, matches)
	}
	return accepts
}

func (m match) holds(sent packet) bool {
	return slices.ContainsFunc(m.spans, func(ends [2]string) bool {
		if address, found := map[string]netip.Addr{"ip saddr": sent.from, "ip daddr": sent.to}[m.field]; found {
			return !address.Less(netip.MustParseAddr(ends[0])) && !netip.MustParseAddr(ends[1]).Less(address)
		} else if m.field == "ip saddr . ip daddr" {
			return ends[0] == sent.from.String()+" . "+sent.to.String()
		}
		first, _ := strconv.Atoi(ends[0])
		last, _ := strconv.Atoi(ends[1])
		return m.field == strings.ToLower(sent.protocol)+" dport" && first <= int(sent.port) && int(sent.port) <= last
	})
}

func accepted(accepts [][]match, sent packet) bool {
	return slices.ContainsFunc(accepts, func(all []match) bool { return !slices.ContainsFunc(all, func(m match) bool { return !m.holds(sent) }) })
}

// Worlds are drawn from few values, so that selectors often match.

type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func some[T any](d dice, most int, one func() T) (all []T) {
	for range d.IntN(most + 1) {
		all = append(all, one())
	}
	return all
}

func (d dice) labels(most int) map[string]string {
	labels := map[string]string{}
	for range d.IntN(most + 1) {
		labels[pick(d, "a", "b")] = pick(d, "x", "y", "")
	}
	return labels
}

func (d dice) selector() *selector {
	return &selector{d.labels(d.IntN(2)), some(d, 1, func() expression {
		return expression{pick(d, "a", "b"), pick(d, "In", "NotIn", "Exists", "DoesNotExist"), []string{pick(d, "x", ""), pick(d, "x", "y")}}
	})}
}

func (d dice) protocol() string { return pick(d, "TCP", "TCP", "UDP", "SCTP") }

func (d dice) peers() []peer {
	return some(d, 2, func() peer {
		return pick(d, peer{PodSelector: d.selector()}, peer{NamespaceSelector: d.selector()}, peer{d.selector(), d.selector(), nil},
			peer{IPBlock: pick(d, &ipBlock{CIDR: "::/0"}, &ipBlock{CIDR: "192.0.2.9/24"}, &ipBlock{CIDR: "10.244.1.4/32"},
				&ipBlock{pick(d, "0.0.0.0/0", "10.244.0.0/16"), some(d, 2, func() string { return pick(d, "10.244.0.0/24", "10.244.1.4/30", "10.244.0.3/32") })})})
	})
}

func (d dice) ports() []policyPort {
	return some(d, 3, func() policyPort {
		return pick(d, policyPort{d.protocol(), nil, 0}, policyPort{d.protocol(), pick(d, "web", "dns"), 0},
			policyPort{d.protocol(), pick(d, 80.0, 81, 83), 0}, policyPort{d.protocol(), pick(d, 80.0, 81), pick[uint32](d, 82, 65535)})
	})
}

func (d dice) container() container {
	return container{pick(d, "", "Always"), some(d, 2, func() containerPort {
		return containerPort{pick(d, "web", "dns"), d.protocol(), pick[uint32](d, 80, 81, 83)}
	})}
}

func running(home, name, node, address string) (p pod) {
	p.Metadata.Namespace, p.Metadata.Name, p.Metadata.UID = home, name, "uid-"+name
	p.Spec.NodeName, p.Status.Phase, p.Status.PodIP = node, "Running", address
	return p
}

func (d dice) world() world {
	w := world{map[string]policy{}, map[string]pod{}, map[string]namespace{}}
	homes := []string{"one", "one", "two", "three"}
	for _, name := range homes {
		var each namespace
		each.Metadata.Labels = d.labels(2)
		w.namespaces[name] = each
	}
	for index := range 10 {
		node := d.IntN(2)
		p := running(pick(d, homes...), fmt.Sprint(index), fmt.Sprint(node), fmt.Sprintf("10.244.%d.%d", node, index+2))
		p.Metadata.Labels, p.Spec.Containers, p.Spec.InitContainers = d.labels(3), some(d, 2, d.container), some(d, 1, d.container)
		switch d.IntN(10) {
		case 0:
			p.Spec.HostNetwork, p.Status.PodIP = true, "192.0.2.1"
		case 1: // It keeps an address that the first pod may have by now.
			p.Status.Phase, p.Status.PodIP = pick(d, "Succeeded", "Failed"), "10.244.0.2"
		}
		w.pods[p.Metadata.Name] = p
	}
	for index := range 1 + d.IntN(4) {
		var p policy
		p.Metadata.Namespace, p.Spec.PodSelector = pick(d, homes...), *d.selector()
		p.Spec.PolicyTypes = pick(d, []string{"Ingress"}, []string{"Egress"}, []string{"Ingress", "Egress"})
		p.Spec.Ingress = some(d, 2, func() policyRule { return policyRule{From: d.peers(), Ports: d.ports()} })
		p.Spec.Egress = some(d, 2, func() policyRule { return policyRule{To: d.peers(), Ports: d.ports()} })
		w.policies[fmt.Sprint(index)] = p
	}
	return w
}

func attach(p pod, address string) attachment {
	return attachment{podID(p.Metadata.Namespace, p.Metadata.Name, p.Metadata.UID), namespaceID(p.Metadata.Namespace), netip.MustParseAddr(address), "veth" + p.Metadata.Name}
}

func (w world) on(node string) (attached []attachment) {
	for _, each := range w.pods {
		if each.Spec.NodeName == node && each.Status.Phase == "Running" && !each.Spec.HostNetwork {
			attached = append(attached, attach(each, each.Status.PodIP))
		}
	}
	return attached
}

func (w world) chains(t *testing.T, attached []attachment) string {
	published, err := decode(compile(w.policies, w.pods, w.namespaces).encode())
	if err != nil {
		t.Fatal(err)
	}
	return published.chains(attached, podRange)
}

func TestTheRulesAgreeWithTheReference(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(150) {
		w := dice{rand.New(rand.NewPCG(seed, 0))}.world()
		others := []string{"192.0.2.1", "198.51.100.7", "10.244.1.200", "255.255.255.255"}
		for _, each := range w.pods {
			others = append(others, each.Status.PodIP)
		}
		for _, node := range []string{"0", "1"} {
			text := w.chains(t, w.on(node))
			chains := map[string][][]match{"Ingress": readChain(t, text, "ingress-rules"), "Egress": readChain(t, text, "egress-rules")}
			for _, own := range w.on(node) {
				for _, address := range others {
					other := netip.MustParseAddr(address)
					for _, sent := range []packet{{protocol: "ICMP"}, {protocol: "TCP", port: 79}, {protocol: "TCP", port: 80}, {protocol: "TCP", port: 81},
						{protocol: "TCP", port: 82}, {protocol: "TCP", port: 83}, {protocol: "UDP", port: 80}, {protocol: "UDP", port: 65535}, {protocol: "SCTP", port: 81}} {
						for kind, chain := range chains {
							if sent.from, sent.to = own.address, other; kind == "Ingress" {
								sent.from, sent.to = other, own.address
							}
							want := w.allows(kind, own.address, other, sent)
							if verdicts[want]++; accepted(chain, sent) != want {
								t.Fatalf("seed %d: %s of %v should be allowed: %t\n%s", seed, kind, sent, want, text)
							}
						}
					}
				}
			}
		}
		if !bytes.Equal(compile(w.policies, w.pods, w.namespaces).encode(), compile(w.policies, w.pods, w.namespaces).encode()) {
			t.Fatalf("seed %d: two controllers would disagree", seed)
		}
	}
	if verdicts[false]*10 < verdicts[true] {
		t.Errorf("the worlds deny too little to prove much: %v", verdicts)
	}
}

func TestNftTakesTheRules(t *testing.T) {
	load := func(text string) ([]byte, error) {
		command := exec.Command("unshare", "--net", "nft", "--check", "-f", "-")
		command.Stdin = strings.NewReader(text)
		return command.CombinedOutput()
	}
	if said, err := load("table ip t {}\ntable bridge t {}\n"); err != nil {
		t.Skipf("this needs root and nft: %s", said)
	}
	all := fmt.Sprintf("table ip closed {\n%s}\ntable bridge closed {\n%s}\n", (&compiled{}).chains(nil, podRange), sourceChain(nil))
	for seed := range uint64(40) {
		w := dice{rand.New(rand.NewPCG(seed, 0))}.world()
		all += fmt.Sprintf("table ip t%d {\n%s}\ntable bridge t%[1]d {\n%[3]s}\n", seed, w.chains(t, w.on("0")), sourceChain(w.on("0")))
	}
	if said, err := load(all); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
}

func parsed[T any](t *testing.T, text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWhoIsCutOff(t *testing.T) {
	const address = "10.244.0.2"
	// It isolates only the database, and admits only the pod "old".
	guard := parsed[policy](t, `{"metadata": {"namespace": "one"}, "spec": {"podSelector": {"matchLabels": {"app": "db"}},
		"policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": {"matchLabels": {"app": "old"}}}]}]}}`)
	db, old, fresh := running("one", "db", "0", "10.244.0.9"), running("one", "old", "0", address), running("one", "fresh", "0", "")
	db.Metadata.Labels, old.Metadata.Labels = map[string]string{"app": "db"}, map[string]string{"app": "old"}
	reported, homeless, mirror, impostor := fresh, fresh, fresh, old
	reported.Status.PodIP, homeless.Metadata.Namespace = address, "unseen"
	mirror.Metadata.UID, mirror.Metadata.Annotations.Mirror = "another", fresh.Metadata.UID
	free := running("two", "free", "0", "")
	impostor.Status.PodIP, impostor.Metadata.Annotations.Mirror = "", fresh.Metadata.UID
	for name, c := range map[string]struct {
		listed         []pod
		attached       pod
		open, admitted bool
	}{
		"a pod that is admitted":                    {[]pod{old}, old, true, true},
		"a pod that the controllers have not seen":  {nil, fresh, false, false},
		"the same, in a namespace with no policy":   {nil, free, true, false},
		"the same, at the address of another":       {[]pod{old}, free, false, false},
		"a pod that has not reported its address":   {[]pod{fresh}, fresh, true, false},
		"a pod at the address of one that has gone": {[]pod{old, fresh}, fresh, false, false},
		"the same, once it has reported it":         {[]pod{old, reported}, fresh, true, false},
		"a pod whose namespace has not been seen":   {[]pod{homeless}, homeless, false, false},
		"a static pod":                  {[]pod{mirror}, fresh, true, false},
		"a pod whose UID another names": {[]pod{impostor}, fresh, false, false},
	} {
		w := world{map[string]policy{"guard": guard}, map[string]pod{"db": db}, map[string]namespace{"one": {}, "two": {}}}
		for _, each := range c.listed {
			w.pods[each.Metadata.Name] = each
		}
		text := w.chains(t, []attachment{attach(db, db.Status.PodIP), attach(c.attached, address)})
		sent := packet{netip.MustParseAddr(address), db.address(), "TCP", 80}
		sends, receives := accepted(readChain(t, text, "egress-rules"), sent), accepted(readChain(t, text, "ingress-rules"), packet{sent.to, sent.from, "TCP", 80})
		if admitted := sends && accepted(readChain(t, text, "ingress-rules"), sent); sends != c.open || receives != c.open || admitted != c.admitted {
			t.Errorf("%s: sends %t, receives %t, reaches the database %t\n%s", name, sends, receives, admitted, text)
		}
	}
}

func TestABlockThatCannotBeReadWholeAdmitsNothing(t *testing.T) {
	if spans := (ipBlock{"10.0.0.0/8", []string{"010.1.0.0/16"}}).spans(); spans != nil {
		t.Errorf("it admits %v", spans)
	}
}
