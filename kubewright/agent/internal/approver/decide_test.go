package approver

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"net/url"
	"strings"
	"testing"
)

var inventory = map[string]entry{
	"a":      {Addresses: "10.0.0.1, 192.0.2.1", DNSNames: "a,a.example", TokenID: "aaaaaa"},
	"b":      {Addresses: "10.0.0.2", DNSNames: "b", TokenID: "bbbbbb"},
	"joined": {Addresses: "10.0.0.3", DNSNames: "joined"},
}

// draft is a request before it is signed.
type draft struct {
	spec
	csr x509.CertificateRequest
}

func client() draft {
	return draft{
		spec{SignerName: clientSigner, Username: "system:bootstrap:aaaaaa", Groups: []string{"system:bootstrappers"}, Usages: []string{"digital signature", "client auth"}},
		x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:a", Organization: []string{"system:nodes"}}},
	}
}

func renewal() draft {
	d := client()
	d.Username, d.Groups = "system:node:a", []string{"system:nodes"}
	return d
}

func serving() draft {
	d := renewal()
	d.SignerName, d.Usages = servingSigner, []string{"digital signature", "server auth"}
	d.csr.DNSNames, d.csr.IPAddresses = []string{"a"}, []net.IP{{10, 0, 0, 1}, {192, 0, 2, 1}}
	return d
}

func (d draft) signed(t *testing.T) spec {
	t.Helper()
	der, err := x509.CreateCertificateRequest(rand.Reader, &d.csr, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	d.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	return d.spec
}

func expect(t *testing.T, reason error, refusal string) {
	t.Helper()
	if (reason == nil) != (refusal == "") || reason != nil && !strings.Contains(reason.Error(), refusal) {
		t.Errorf("the reason is %v, not %q", reason, refusal)
	}
}

func TestDecide(t *testing.T) {
	asIs := func(*draft) {}
	commonName := pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: "system:node:a"}
	isCA := pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Value: []byte{0x30, 3, 1, 1, 0xff}}
	for name, c := range map[string]struct {
		draft   draft
		change  func(*draft)
		refusal string
	}{
		"client, by its token":    {client(), asIs, ""},
		"client, by the node":     {renewal(), asIs, ""},
		"serving":                 {serving(), asIs, ""},
		"an RSA kubelet's usages": {serving(), func(d *draft) { d.Usages = append(d.Usages, "key encipherment") }, ""},
		"a name in upper case":    {serving(), func(d *draft) { d.csr.DNSNames = []string{"A.Example"} }, ""},

		"unknown node":                  {client(), func(d *draft) { d.csr.Subject.CommonName = "system:node:c" }, "not in the inventory"},
		"another's name, by token":      {client(), func(d *draft) { d.csr.Subject.CommonName = "system:node:b" }, "neither the node b"},
		"another's name, by node":       {renewal(), func(d *draft) { d.csr.Subject.CommonName = "system:node:b" }, "neither the node b"},
		"an old token":                  {client(), func(d *draft) { d.Username = "system:bootstrap:oooooo" }, "current join token"},
		"no token at all":               {client(), func(d *draft) { d.Username, d.csr.Subject.CommonName = "system:bootstrap:", "system:node:joined" }, "current join token"},
		"a user named like the token":   {client(), func(d *draft) { d.Groups = []string{"system:authenticated"} }, "requester"},
		"a user named like the node":    {renewal(), func(d *draft) { d.Groups = []string{"system:authenticated"} }, "requester"},
		"serving, by token":             {serving(), func(d *draft) { d.Username, d.Groups = client().Username, client().Groups }, "is not the node a"},
		"serving, by another node":      {serving(), func(d *draft) { d.Username = "system:node:b" }, "is not the node a"},
		"another's DNS name":            {serving(), func(d *draft) { d.csr.DNSNames = []string{"a", "b"} }, `DNS name "b"`},
		"part of a listed name":         {serving(), func(d *draft) { d.csr.DNSNames = []string{"example"} }, `DNS name "example"`},
		"a wildcard":                    {serving(), func(d *draft) { d.csr.DNSNames = []string{"*.example"} }, "DNS name"},
		"another's address":             {serving(), func(d *draft) { d.csr.IPAddresses = []net.IP{{10, 0, 0, 1}, {10, 0, 0, 2}} }, "address 10.0.0.2"},
		"an e-mail address":             {serving(), func(d *draft) { d.csr.EmailAddresses = []string{"a@a.example"} }, "neither a DNS name"},
		"a URI":                         {serving(), func(d *draft) { d.csr.URIs = []*url.URL{{Scheme: "spiffe", Host: "a"}} }, "neither a DNS name"},
		"serving, with no name":         {serving(), func(d *draft) { d.csr.DNSNames, d.csr.IPAddresses = nil, nil }, "needs a DNS name"},
		"client, with a name":           {client(), func(d *draft) { d.csr.DNSNames = []string{"a"} }, "no alternative names"},
		"client, with server auth":      {client(), func(d *draft) { d.Usages = append(d.Usages, "server auth") }, "usages"},
		"serving, with client auth":     {serving(), func(d *draft) { d.Usages = append(d.Usages, "client auth") }, "usages"},
		"no usages":                     {client(), func(d *draft) { d.Usages = nil }, "usages"},
		"a second group":                {client(), func(d *draft) { d.csr.Subject.Organization = []string{"system:nodes", "system:masters"} }, "subject"},
		"another group":                 {client(), func(d *draft) { d.csr.Subject.Organization = []string{"system:masters"} }, "subject"},
		"a unit":                        {client(), func(d *draft) { d.csr.Subject.OrganizationalUnit = []string{"x"} }, "subject"},
		"two common names":              {client(), func(d *draft) { d.csr.Subject.ExtraNames = []pkix.AttributeTypeAndValue{commonName, commonName} }, "subject"},
		"not a node's name":             {client(), func(d *draft) { d.csr.Subject.CommonName = "a" }, "subject"},
		"a path in place of the name":   {client(), func(d *draft) { d.csr.Subject.CommonName = "system:node:b/../a" }, "subject"},
		"a CA":                          {serving(), func(d *draft) { d.csr.ExtraExtensions = []pkix.Extension{isCA} }, "extension 2.5.29.19"},
		"the signer of users' requests": {client(), func(d *draft) { d.SignerName = "kubernetes.io/kube-apiserver-client" }, "signer"},
	} {
		t.Run(name, func(t *testing.T) {
			c.change(&c.draft)
			expect(t, decide(c.draft.signed(t), inventory), c.refusal)
		})
	}
}

func TestDamagedRequests(t *testing.T) {
	request := client().signed(t)
	good := string(request.Request)
	block, _ := pem.Decode(request.Request)
	block.Bytes[len(block.Bytes)-1] ^= 1
	for text, refusal := range map[string]string{
		"":                                "not one PEM",
		good + good:                       "not one PEM",
		string(pem.EncodeToMemory(block)): "signature",
		string(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes[:20]})): "cannot be parsed",
	} {
		request.Request = []byte(text)
		expect(t, decide(request, inventory), refusal)
	}
}
