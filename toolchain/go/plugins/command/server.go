package main

import (
	"context"
	"errors"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

type engine interface {
	Log(context.Context, diag.Severity, resource.URN, string) error
	LogStatus(context.Context, diag.Severity, resource.URN, string) error
}

type server struct {
	rpc.UnimplementedResourceProviderServer
	engine    engine
	running   context.Context
	cancelAll context.CancelFunc
}

var wire = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, KeepResources: true, SkipNulls: true}

func newServer(host engine) *server {
	running, cancelAll := context.WithCancel(context.Background())
	return &server{engine: host, running: running, cancelAll: cancelAll}
}

func (*server) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: version}, nil
}

func (*server) Configure(context.Context, *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, SupportsPreview: true}, nil
}

func (s *server) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	s.cancelAll()
	return &emptypb.Empty{}, nil
}

func (*server) Check(_ context.Context, request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	inputs, err := plugin.UnmarshalProperties(request.News, wire)
	if err != nil {
		return nil, err
	}
	var response rpc.CheckResponse
	if _, err := decode(request.Urn, inputs); err != nil {
		response.Failures = []*rpc.CheckFailure{{Reason: err.Error()}}
	}
	completeConnection(inputs)
	response.Inputs, err = plugin.MarshalProperties(inputs, wire)
	return &response, err
}

// Diff never asks for delete-before-replace, and does not look inside secrets. It replaces when `triggers` comes or
// goes; for a change of one trigger, the SDK's replace_on_changes does.
func (*server) Diff(_ context.Context, request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	olds, news, err := unmarshalPair(request.OldInputs, request.News)
	if err != nil {
		return nil, err
	}
	completeConnection(olds) // An earlier release's plugin marked fewer secrets.
	response := &rpc.DiffResponse{
		Changes: rpc.DiffResponse_DIFF_NONE, HasDetailedDiff: true, DetailedDiff: map[string]*rpc.PropertyDiff{},
	}
	difference := olds.Diff(news, resource.IsInternalPropertyKey)
	if difference.AnyChanges() {
		response.Changes = rpc.DiffResponse_DIFF_SOME
	}
	for path, change := range plugin.NewDetailedDiffFromObjectDiff(difference, false) {
		if path == "triggers" {
			change = change.ToReplace()
			response.Replaces = append(response.Replaces, path)
		}
		response.Diffs = append(response.Diffs, path)
		response.DetailedDiff[path] = &rpc.PropertyDiff{Kind: rpc.PropertyDiff_Kind(change.Kind)}
	}
	return response, nil
}

// Create returns no partial state, so a failed command leaves nothing to delete.
func (s *server) Create(ctx context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	inputs, err := plugin.UnmarshalProperties(request.Properties, wire)
	if err != nil {
		return nil, err
	}
	id, err := resource.NewUniqueHex(resource.URN(request.Urn).Name(), 8, 0)
	if err != nil {
		return nil, err
	}
	var result *output
	if !request.Preview {
		result, err = s.run(ctx, request.Urn, request.Timeout, inputs, output{}, func(c *Common) *string { return c.Create })
		if err != nil {
			return nil, err
		}
	}
	state, err := stateOf(inputs, result)
	return &rpc.CreateResponse{Id: id, Properties: state}, err
}

// Update runs a command whichever input changed.
func (s *server) Update(ctx context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	olds, inputs, err := unmarshalPair(request.Olds, request.News)
	if err != nil {
		return nil, err
	}
	previous := takeOutput(olds)
	var result *output
	if !request.Preview {
		result, err = s.run(ctx, request.Urn, request.Timeout, inputs, previous, func(c *Common) *string {
			if c.Update != nil {
				return c.Update
			}
			return c.Create
		})
		if err != nil {
			return nil, err
		}
	} else if onlyAdds(olds, inputs) {
		result = &previous
	}
	state, err := stateOf(inputs, result)
	return &rpc.UpdateResponse{Properties: state}, err
}

// Delete runs with what was stored: script, connection, stdin and environment.
func (s *server) Delete(ctx context.Context, request *rpc.DeleteRequest) (*emptypb.Empty, error) {
	stored, err := plugin.UnmarshalProperties(request.Properties, wire)
	if err != nil {
		return nil, err
	}
	previous := takeOutput(stored)
	_, err = s.run(ctx, request.Urn, request.Timeout, stored, previous, func(c *Common) *string { return c.Delete })
	return &emptypb.Empty{}, err
}

// Read sees no drift.
func (*server) Read(_ context.Context, request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	return &rpc.ReadResponse{Id: request.Id, Properties: request.Properties, Inputs: request.Inputs}, nil
}

// run executes the script that `choose` picks. With none, nothing is dialled and the previous output stays.
func (s *server) run(
	ctx context.Context, urn string, seconds float64, inputs resource.PropertyMap, previous output, choose func(*Common) *string,
) (*output, error) {
	decoded, err := decode(urn, inputs)
	if err != nil {
		return nil, err
	}
	script := choose(decoded.common())
	if script == nil {
		return &previous, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	if seconds > 0 {
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer cancel()
	}
	result, err := decoded.run(ctx, *script, previous, func(severity diag.Severity, line string) {
		// A line that cannot be shown is no reason to fail the command.
		if severity == diag.Info {
			_ = s.engine.LogStatus(ctx, severity, resource.URN(urn), line)
		} else {
			_ = s.engine.Log(ctx, severity, resource.URN(urn), line)
		}
	})
	return &result, err
}

func unmarshalPair(first, second *structpb.Struct) (resource.PropertyMap, resource.PropertyMap, error) {
	olds, oldErr := plugin.UnmarshalProperties(first, wire)
	news, newErr := plugin.UnmarshalProperties(second, wire)
	return olds, news, errors.Join(oldErr, newErr)
}
