// pulumi-resource-tls: the upstream Terraform provider, a binary beside this one, behind Pulumi's bridge.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/pf/proto"
	pfbridge "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/pf/tfbridge"
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"

	"kubewright.invalid/plugins/internal/bridged"
	"kubewright.invalid/plugins/internal/describe"
)

func main() {
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	upstream, err := launch(filepath.Join(filepath.Dir(self), "terraform-provider-tls"))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	oneSubject := map[string]*tfbridge.SchemaInfo{"subject": {MaxItemsOne: tfbridge.True()}}
	info := tfbridge.ProviderInfo{
		P:                           proto.New(ctx, upstream),
		Name:                        "tls",
		Version:                     "5.6.2",
		MetadataInfo:                tfbridge.NewProviderMetadata([]byte("{}")),
		EnableAccurateBridgePreview: true,
		Resources: map[string]*tfbridge.ResourceInfo{
			"tls_private_key":         {Tok: "tls:index/privateKey:PrivateKey"},
			"tls_cert_request":        {Tok: "tls:index/certRequest:CertRequest", Fields: oneSubject},
			"tls_self_signed_cert":    {Tok: "tls:index/selfSignedCert:SelfSignedCert", Fields: oneSubject},
			"tls_locally_signed_cert": {Tok: "tls:index/locallySignedCert:LocallySignedCert"},
		},
	}
	describe.IfAsked(func() describe.Package { return bridged.Describe(info) })
	pfbridge.Main(ctx, "tls", info, pfbridge.ProviderMetadata{PackageSchema: []byte("{}")})
}
