// pulumi-resource-openstack: the upstream Terraform provider behind Pulumi's bridge, under the tokens of the Python SDK.
package main

import (
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	shimv2 "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfshim/sdk-v2"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/terraform-provider-openstack/terraform-provider-openstack/v3/openstack"

	"kubewright.invalid/plugins/internal/bridged"
	"kubewright.invalid/plugins/internal/describe"
)

const version = "5.5.3"

var resources = map[string]tokens.Type{
	"openstack_blockstorage_volume_v3":             "openstack:blockstorage/volume:Volume",
	"openstack_compute_instance_v2":                "openstack:compute/instance:Instance",
	"openstack_compute_keypair_v2":                 "openstack:compute/keypair:Keypair",
	"openstack_compute_servergroup_v2":             "openstack:compute/serverGroup:ServerGroup",
	"openstack_identity_application_credential_v3": "openstack:identity/applicationCredential:ApplicationCredential",
	"openstack_lb_listener_v2":                     "openstack:loadbalancer/listener:Listener",
	"openstack_lb_loadbalancer_v2":                 "openstack:loadbalancer/loadBalancer:LoadBalancer",
	"openstack_lb_member_v2":                       "openstack:loadbalancer/member:Member",
	"openstack_lb_members_v2":                      "openstack:loadbalancer/members:Members",
	"openstack_lb_monitor_v2":                      "openstack:loadbalancer/monitor:Monitor",
	"openstack_lb_pool_v2":                         "openstack:loadbalancer/pool:Pool",
	"openstack_networking_floatingip_associate_v2": "openstack:networking/floatingIpAssociate:FloatingIpAssociate",
	"openstack_networking_floatingip_v2":           "openstack:networking/floatingIp:FloatingIp",
	"openstack_networking_network_v2":              "openstack:networking/network:Network",
	"openstack_networking_port_v2":                 "openstack:networking/port:Port",
	"openstack_networking_router_interface_v2":     "openstack:networking/routerInterface:RouterInterface",
	"openstack_networking_router_v2":               "openstack:networking/router:Router",
	"openstack_networking_secgroup_rule_v2":        "openstack:networking/secGroupRule:SecGroupRule",
	"openstack_networking_secgroup_v2":             "openstack:networking/secGroup:SecGroup",
	"openstack_networking_subnet_v2":               "openstack:networking/subnet:Subnet",
}

var functions = map[string]tokens.ModuleMember{
	"openstack_compute_flavor_v2":      "openstack:compute/getFlavor:getFlavor",
	"openstack_images_image_v2":        "openstack:images/getImage:getImage",
	"openstack_networking_network_v2":  "openstack:networking/getNetwork:getNetwork",
	"openstack_networking_router_v2":   "openstack:networking/getRouter:getRouter",
	"openstack_networking_secgroup_v2": "openstack:networking/getSecGroup:getSecGroup",
	"openstack_networking_subnet_v2":   "openstack:networking/getSubnet:getSubnet",
}

// The settings that the official plugin takes from the environment. The Terraform provider reads the other OS_* itself.
var fromEnvironment = map[string]string{
	"allow_reauth":  "OS_ALLOW_REAUTH",
	"cloud":         "OS_CLOUD",
	"delayed_auth":  "OS_DELAYED_AUTH",
	"endpoint_type": "OS_ENDPOINT_TYPE",
	"insecure":      "OS_INSECURE",
	"region":        "OS_REGION_NAME",
	"swauth":        "OS_SWAUTH",
}

func main() {
	info := tfbridge.ProviderInfo{
		P:            shimv2.NewProvider(openstack.Provider()),
		Name:         "openstack",
		Version:      version,
		MetadataInfo: tfbridge.NewProviderMetadata([]byte("{}")),
		Config:       map[string]*tfbridge.SchemaInfo{},
		Resources:    map[string]*tfbridge.ResourceInfo{},
		DataSources:  map[string]*tfbridge.DataSourceInfo{},
	}
	for name, token := range resources {
		info.Resources[name] = &tfbridge.ResourceInfo{Tok: token}
	}
	for name, token := range functions {
		info.DataSources[name] = &tfbridge.DataSourceInfo{Tok: token}
	}
	for name, variable := range fromEnvironment {
		info.Config[name] = &tfbridge.SchemaInfo{Default: &tfbridge.DefaultInfo{EnvVars: []string{variable}}}
	}
	info.Resources["openstack_networking_subnet_v2"].Fields = map[string]*tfbridge.SchemaInfo{
		"allocation_pool": {Name: "allocationPools"},
	}
	info.SetAutonaming(255, "-")
	describe.IfAsked(func() describe.Package { return bridged.Describe(info) })
	tfbridge.Main("openstack", version, info, nil)
}
