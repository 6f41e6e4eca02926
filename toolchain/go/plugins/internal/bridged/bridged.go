// Package bridged describes a Terraform provider as Pulumi's bridge presents it.
package bridged

import (
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	shim "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfshim"

	"kubewright.invalid/plugins/internal/describe"
)

// Describe reads the provider's own schema, through the bridge's naming rules.
func Describe(info tfbridge.ProviderInfo) describe.Package {
	all := describe.Package{"pulumi:providers:" + info.Name: properties(info.P.Schema(), info.Config)}
	for name, mapped := range info.Resources {
		all[string(mapped.Tok)] = properties(info.P.ResourcesMap().Get(name).Schema(), mapped.Fields)
	}
	for name, mapped := range info.DataSources {
		all[string(mapped.Tok)] = properties(info.P.DataSourcesMap().Get(name).Schema(), mapped.Fields)
	}
	return all
}

func properties(schemas shim.SchemaMap, overrides map[string]*tfbridge.SchemaInfo) describe.Properties {
	found := describe.Properties{}
	schemas.Range(func(name string, schema shim.Schema) bool {
		property := describe.Property{Shape: "scalar", Input: schema.Optional() || schema.Required()}
		nested, isBlock := schema.Elem().(shim.Resource)
		if isBlock {
			property.Fields = properties(nested.Schema(), nil)
		}
		many := schema.Type() == shim.TypeList || schema.Type() == shim.TypeSet
		switch {
		case many && !tfbridge.IsMaxItemsOne(schema, overrides[name]):
			property.Shape = "list"
		case isBlock:
			property.Shape = "object"
		case schema.Type() == shim.TypeMap:
			property.Shape = "map"
		}
		found[tfbridge.TerraformToPulumiNameV2(name, schemas, overrides)] = property
		return true
	})
	return found
}
