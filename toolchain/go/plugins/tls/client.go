package main

import (
	"context"
	"os/exec"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	v6 "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	v5 "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/vendored/tfplugin5"
	"google.golang.org/grpc"
)

// client offers a protocol 5 provider to the bridge, which speaks protocol 6. It has the calls that resources need; any other panics.
type client struct {
	v6.ProviderServer
	rpc v5.ProviderClient
}

type dialer struct{ plugin.NetRPCUnsupportedPlugin }

func (dialer) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error { return nil }
func (dialer) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, c *grpc.ClientConn) (any, error) {
	return client{rpc: v5.NewProviderClient(c)}, nil
}

func launch(path string) (v6.ProviderServer, error) {
	cmd := exec.Command(path)
	// Or it would write a trace of every call, for this program to parse and throw away.
	cmd.Env = []string{"TF_LOG_SDK=off", "TF_LOG_SDK_FRAMEWORK=off", "TF_LOG_SDK_PROTO=off", "TF_LOG_PROVIDER_TLS=off"}
	endWithParent(cmd)
	conn, err := plugin.NewClient(&plugin.ClientConfig{
		// Terraform's published handshake constant, not a secret.
		HandshakeConfig: plugin.HandshakeConfig{ProtocolVersion: 5, MagicCookieKey: "TF_PLUGIN_MAGIC_COOKIE",
			MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"},
		Plugins:          plugin.PluginSet{"provider": dialer{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		AutoMTLS:         true,
		Cmd:              cmd,
		Logger:           hclog.NewNullLogger(),
	}).Client()
	if err != nil {
		return nil, err
	}
	provider, err := conn.Dispense("provider")
	if err != nil {
		return nil, err
	}
	return provider.(client), nil
}

func down(v *v6.DynamicValue) *v5.DynamicValue {
	if v == nil {
		return nil
	}
	return &v5.DynamicValue{Msgpack: v.MsgPack, Json: v.JSON}
}

func up(v *v5.DynamicValue) *v6.DynamicValue {
	if v == nil {
		return nil
	}
	return &v6.DynamicValue{MsgPack: v.Msgpack, JSON: v.Json}
}

func path(p *v5.AttributePath) *tftypes.AttributePath {
	out := tftypes.NewAttributePath()
	for _, step := range p.GetSteps() {
		switch s := step.Selector.(type) {
		case *v5.AttributePath_Step_AttributeName:
			out = out.WithAttributeName(s.AttributeName)
		case *v5.AttributePath_Step_ElementKeyString:
			out = out.WithElementKeyString(s.ElementKeyString)
		case *v5.AttributePath_Step_ElementKeyInt:
			out = out.WithElementKeyInt(int(s.ElementKeyInt))
		}
	}
	return out
}

func diagnostics(in []*v5.Diagnostic) (out []*v6.Diagnostic) {
	for _, d := range in {
		out = append(out, &v6.Diagnostic{Severity: v6.DiagnosticSeverity(d.Severity), Summary: d.Summary, Detail: d.Detail, Attribute: path(d.Attribute)})
	}
	return out
}

func block(b *v5.Schema_Block) *v6.SchemaBlock {
	out := &v6.SchemaBlock{Version: b.GetVersion()}
	for _, a := range b.GetAttributes() {
		kind, err := tftypes.ParseJSONType(a.Type)
		if err != nil {
			panic(err)
		}
		out.Attributes = append(out.Attributes, &v6.SchemaAttribute{Name: a.Name, Type: kind, Required: a.Required, Optional: a.Optional,
			Computed: a.Computed, Sensitive: a.Sensitive, WriteOnly: a.WriteOnly})
	}
	for _, n := range b.GetBlockTypes() {
		out.BlockTypes = append(out.BlockTypes, &v6.SchemaNestedBlock{TypeName: n.TypeName, Block: block(n.Block),
			Nesting: v6.SchemaNestedBlockNestingMode(n.Nesting), MinItems: n.MinItems, MaxItems: n.MaxItems})
	}
	return out
}

func (c client) GetProviderSchema(ctx context.Context, _ *v6.GetProviderSchemaRequest) (*v6.GetProviderSchemaResponse, error) {
	r, err := c.rpc.GetSchema(ctx, &v5.GetProviderSchema_Request{})
	resources := map[string]*v6.Schema{}
	for name, s := range r.GetResourceSchemas() {
		resources[name] = &v6.Schema{Version: s.Version, Block: block(s.Block)}
	}
	return &v6.GetProviderSchemaResponse{Provider: &v6.Schema{Block: block(r.GetProvider().GetBlock())}, ResourceSchemas: resources}, err
}

func (c client) GetResourceIdentitySchemas(context.Context, *v6.GetResourceIdentitySchemasRequest) (*v6.GetResourceIdentitySchemasResponse, error) {
	return &v6.GetResourceIdentitySchemasResponse{}, nil
}

func (c client) ValidateProviderConfig(ctx context.Context, q *v6.ValidateProviderConfigRequest) (*v6.ValidateProviderConfigResponse, error) {
	r, err := c.rpc.PrepareProviderConfig(ctx, &v5.PrepareProviderConfig_Request{Config: down(q.Config)})
	return &v6.ValidateProviderConfigResponse{PreparedConfig: up(r.GetPreparedConfig()), Diagnostics: diagnostics(r.GetDiagnostics())}, err
}

func (c client) ConfigureProvider(ctx context.Context, q *v6.ConfigureProviderRequest) (*v6.ConfigureProviderResponse, error) {
	r, err := c.rpc.Configure(ctx, &v5.Configure_Request{TerraformVersion: q.TerraformVersion, Config: down(q.Config)})
	return &v6.ConfigureProviderResponse{Diagnostics: diagnostics(r.GetDiagnostics())}, err
}

func (c client) ValidateResourceConfig(ctx context.Context, q *v6.ValidateResourceConfigRequest) (*v6.ValidateResourceConfigResponse, error) {
	r, err := c.rpc.ValidateResourceTypeConfig(ctx, &v5.ValidateResourceTypeConfig_Request{TypeName: q.TypeName, Config: down(q.Config)})
	return &v6.ValidateResourceConfigResponse{Diagnostics: diagnostics(r.GetDiagnostics())}, err
}

func (c client) UpgradeResourceState(ctx context.Context, q *v6.UpgradeResourceStateRequest) (*v6.UpgradeResourceStateResponse, error) {
	r, err := c.rpc.UpgradeResourceState(ctx, &v5.UpgradeResourceState_Request{TypeName: q.TypeName, Version: q.Version,
		RawState: &v5.RawState{Json: q.RawState.JSON, Flatmap: q.RawState.Flatmap}})
	return &v6.UpgradeResourceStateResponse{UpgradedState: up(r.GetUpgradedState()), Diagnostics: diagnostics(r.GetDiagnostics())}, err
}

func (c client) ReadResource(ctx context.Context, q *v6.ReadResourceRequest) (*v6.ReadResourceResponse, error) {
	r, err := c.rpc.ReadResource(ctx, &v5.ReadResource_Request{TypeName: q.TypeName, CurrentState: down(q.CurrentState), Private: q.Private})
	return &v6.ReadResourceResponse{NewState: up(r.GetNewState()), Private: r.GetPrivate(), Diagnostics: diagnostics(r.GetDiagnostics())}, err
}

func (c client) PlanResourceChange(ctx context.Context, q *v6.PlanResourceChangeRequest) (*v6.PlanResourceChangeResponse, error) {
	r, err := c.rpc.PlanResourceChange(ctx, &v5.PlanResourceChange_Request{TypeName: q.TypeName, PriorState: down(q.PriorState),
		ProposedNewState: down(q.ProposedNewState), Config: down(q.Config), PriorPrivate: q.PriorPrivate})
	out := &v6.PlanResourceChangeResponse{PlannedState: up(r.GetPlannedState()), PlannedPrivate: r.GetPlannedPrivate(), Diagnostics: diagnostics(r.GetDiagnostics())}
	for _, p := range r.GetRequiresReplace() {
		out.RequiresReplace = append(out.RequiresReplace, path(p))
	}
	return out, err
}

func (c client) ApplyResourceChange(ctx context.Context, q *v6.ApplyResourceChangeRequest) (*v6.ApplyResourceChangeResponse, error) {
	r, err := c.rpc.ApplyResourceChange(ctx, &v5.ApplyResourceChange_Request{TypeName: q.TypeName, PriorState: down(q.PriorState),
		PlannedState: down(q.PlannedState), Config: down(q.Config), PlannedPrivate: q.PlannedPrivate})
	return &v6.ApplyResourceChangeResponse{NewState: up(r.GetNewState()), Private: r.GetPrivate(), Diagnostics: diagnostics(r.GetDiagnostics())}, err
}
