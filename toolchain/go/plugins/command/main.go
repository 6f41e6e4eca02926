// pulumi-resource-command: local.Command and remote.Command for the official SDK, where the official plugin cannot be
// downloaded. It keeps that plugin's limits on purpose, so that a program that works here works there.
package main

import (
	"log"

	"github.com/pulumi/pulumi/pkg/v3/resource/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"kubewright.invalid/plugins/internal/describe"
)

const version = "1.2.1"

func main() {
	describe.IfAsked(description)
	err := provider.Main("command", func(host *provider.HostClient) (rpc.ResourceProviderServer, error) {
		return newServer(host), nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func description() describe.Package {
	all := describe.Package{}
	for token, blank := range kinds {
		properties := describe.Struct(blank())
		properties["stdout"] = describe.Property{Shape: "scalar"}
		properties["stderr"] = describe.Property{Shape: "scalar"}
		all[string(token)] = properties
	}
	return all
}
