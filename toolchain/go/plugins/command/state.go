package main

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"google.golang.org/protobuf/types/known/structpb"
)

// stateOf is the inputs, secret where they were, and the output, which is never secret. A nil result is unknown.
func stateOf(inputs resource.PropertyMap, result *output) (*structpb.Struct, error) {
	state := inputs.Copy()
	if result == nil {
		unknown := resource.MakeComputed(resource.NewProperty(""))
		state["stdout"], state["stderr"] = unknown, unknown
	} else {
		state["stdout"], state["stderr"] = resource.NewProperty(result.stdout), resource.NewProperty(result.stderr)
	}
	return plugin.MarshalProperties(state, wire)
}

// takeOutput removes the output from a state, which leaves the inputs.
func takeOutput(state resource.PropertyMap) output {
	stdout, _ := plain(state["stdout"]).(string)
	stderr, _ := plain(state["stderr"]).(string)
	delete(state, "stdout")
	delete(state, "stderr")
	return output{stdout, stderr}
}

// onlyAdds is when the official plugin previews the old output, though the command will run: no stored input changes.
func onlyAdds(olds, news resource.PropertyMap) bool {
	for key, value := range news {
		if _, stored := olds[key]; revealed(value).IsComputed() || stored && value.ContainsUnknowns() {
			return false
		}
	}
	for key, old := range olds {
		if !reflect.DeepEqual(plain(old), plain(news[key])) {
			return false
		}
	}
	return true
}
