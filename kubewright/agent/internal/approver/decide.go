package approver

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

const (
	clientSigner  = "kubernetes.io/kube-apiserver-client-kubelet"
	servingSigner = "kubernetes.io/kubelet-serving"

	nodesGroup      = "system:nodes"
	nodePrefix      = "system:node:"
	bootstrapGroup  = "system:bootstrappers"
	bootstrapPrefix = "system:bootstrap:"

	dnsNameTag = 2
	addressTag = 7
)

var (
	alternativeNames = asn1.ObjectIdentifier{2, 5, 29, 17}
	nodeName         = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$`)
)

// spec is the part of a CertificateSigningRequest that never changes. The API server fills in Username and Groups.
type spec struct {
	Request              []byte
	SignerName, Username string
	Usages, Groups       []string
	Extra                map[string][]string
}

// entry is what the inventory says of one node.
type entry struct {
	Addresses, DNSNames, TokenID string
	// Credentials are the client certificates of the machine that has the name now.
	Credentials string
	version     string
}

// claim returns the parsed request and the node that it is for. An error is the reason not to approve.
func claim(request spec) (*x509.CertificateRequest, string, error) {
	block, rest := pem.Decode(request.Request)
	if next, _ := pem.Decode(rest); block == nil || block.Type != "CERTIFICATE REQUEST" || next != nil {
		return nil, "", errors.New("the request is not one PEM certificate request")
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, "", fmt.Errorf("the request cannot be parsed: %w", err)
	}
	if parsed.CheckSignature() != nil {
		return nil, "", errors.New("the request's signature does not verify")
	}
	subject := parsed.Subject
	name, isNode := strings.CutPrefix(subject.CommonName, nodePrefix)
	if !isNode || !nodeName.MatchString(name) || len(subject.Names) != 2 || !slices.Equal(subject.Organization, []string{nodesGroup}) {
		return nil, "", fmt.Errorf("the subject %.200q is not exactly O=%s, CN=%s<node name>", subject, nodesGroup, nodePrefix)
	}
	return parsed, name, nil
}

// decide returns nil for a request to approve, or else the reason not to.
func decide(request spec, inventory map[string]entry) error {
	parsed, name, err := claim(request)
	if err != nil {
		return err
	}
	node, listed := inventory[name]
	if !listed {
		return fmt.Errorf("the node %s is not in the inventory", name)
	}
	for _, extension := range parsed.Extensions {
		if !extension.Id.Equal(alternativeNames) {
			return fmt.Errorf("the request has the extension %.100s, which no kubelet asks for", extension.Id)
		}
	}
	fromNode := request.Username == nodePrefix+name && slices.Contains(request.Groups, nodesGroup)
	if fromNode && !node.admits(request.credential()) {
		return errOtherMachine(name)
	}
	switch request.SignerName {
	case clientSigner:
		fromToken := node.TokenID != "" && request.Username == bootstrapPrefix+node.TokenID && slices.Contains(request.Groups, bootstrapGroup)
		if !fromNode && (!fromToken || outsidePool(request.Groups, name)) {
			return fmt.Errorf("the requester %.200q is neither the node %s nor its current join token", request.Username, name)
		}
		if len(parsed.Extensions) > 0 {
			return errors.New("a client certificate may have no alternative names")
		}
		return checkUsages(request.Usages, "client auth")
	case servingSigner:
		if !fromNode {
			return fmt.Errorf("the requester %.200q is not the node %s", request.Username, name)
		}
		if err := checkNames(parsed, name, node); err != nil {
			return err
		}
		return checkUsages(request.Usages, "server auth")
	}
	return fmt.Errorf("the signer %.200q is not one for kubelets", request.SignerName)
}

// checkUsages allows "key encipherment", which a kubelet adds for an RSA key.
func checkUsages(usages []string, purpose string) error {
	for _, allowed := range [][]string{{purpose, "digital signature"}, {purpose, "digital signature", "key encipherment"}} {
		if slices.Equal(slices.Sorted(slices.Values(usages)), slices.Sorted(slices.Values(allowed))) {
			return nil
		}
	}
	return fmt.Errorf("the usages %.200q are not those that a kubelet asks for", strings.Join(usages, ", "))
}

// checkNames reads the extension itself, because crypto/x509 passes over the kinds of name that it does not know.
func checkNames(parsed *x509.CertificateRequest, name string, node entry) error {
	var names []asn1.RawValue
	if len(parsed.Extensions) > 0 {
		if rest, err := asn1.Unmarshal(parsed.Extensions[0].Value, &names); err != nil || len(rest) > 0 || len(parsed.Extensions) > 1 {
			return errors.New("the alternative names cannot be parsed")
		}
	}
	if len(names) == 0 {
		return errors.New("a serving certificate needs a DNS name or an address")
	}
	for _, value := range names {
		switch plain := value.Class == asn1.ClassContextSpecific && !value.IsCompound; {
		case plain && value.Tag == dnsNameTag:
			asked := string(value.Bytes)
			if !anyOf(node.DNSNames, func(item string) bool { return strings.EqualFold(item, asked) }) {
				return fmt.Errorf("the inventory does not list the DNS name %.260q for the node %s", asked, name)
			}
		case plain && value.Tag == addressTag:
			asked, _ := netip.AddrFromSlice(value.Bytes)
			if !anyOf(node.Addresses, func(item string) bool {
				address, err := netip.ParseAddr(item)
				return err == nil && address == asked
			}) {
				return fmt.Errorf("the inventory does not list the address %s for the node %s", asked, name)
			}
		default:
			return errors.New("the request has an alternative name that is neither a DNS name nor an address")
		}
	}
	return nil
}

func anyOf(list string, matches func(string) bool) bool {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" && matches(item) {
			return true
		}
	}
	return false
}
