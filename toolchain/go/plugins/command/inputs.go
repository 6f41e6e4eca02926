package main

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/mapper"
)

// Common holds the inputs of both kinds of command.
type Common struct {
	Create                 *string           `pulumi:"create,optional"`
	Update                 *string           `pulumi:"update,optional"`
	Delete                 *string           `pulumi:"delete,optional"`
	Triggers               []any             `pulumi:"triggers,optional"`
	Stdin                  string            `pulumi:"stdin,optional"`
	Logging                *string           `pulumi:"logging,optional"`
	Environment            map[string]string `pulumi:"environment,optional"`
	AddPreviousOutputInEnv *bool             `pulumi:"addPreviousOutputInEnv,optional"`
}

func (c *Common) common() *Common { return c }

// inherited is what a command learns of the run before it.
func (c *Common) inherited(previous output) map[string]string {
	variables := map[string]string{}
	if c.AddPreviousOutputInEnv != nil && !*c.AddPreviousOutputInEnv {
		return variables
	}
	if previous.stdout != "" {
		variables["PULUMI_COMMAND_STDOUT"] = previous.stdout
	}
	if previous.stderr != "" {
		variables["PULUMI_COMMAND_STDERR"] = previous.stderr
	}
	return variables
}

type command interface {
	common() *Common
	run(ctx context.Context, script string, previous output, log logger) (output, error)
}

var kinds = map[tokens.Type]func() command{
	"command:local:Command":  func() command { return &Local{} },
	"command:remote:Command": func() command { return &Remote{} },
}

// decode refuses properties of the wrong type and those that this plugin does not have.
func decode(urn string, inputs resource.PropertyMap) (command, error) {
	token := resource.URN(urn).Type()
	blank, ok := kinds[token]
	if !ok {
		return nil, fmt.Errorf("the offline command plugin has no %s: use the official plugin", token)
	}
	decoded := blank()
	options := mapper.Opts{IgnoreMissing: inputs.ContainsUnknowns()}
	if err := mapper.New(&options).Decode(plain(resource.NewProperty(inputs)).(map[string]any), decoded); err != nil {
		return nil, err
	}
	return decoded, nil
}

// plain reveals secrets, and leaves out nulls and what a preview does not know yet.
func plain(value resource.PropertyValue) any {
	switch value = revealed(value); {
	case value.IsObject():
		fields := map[string]any{}
		for key, field := range value.ObjectValue() {
			if known := plain(field); known != nil {
				fields[string(key)] = known
			}
		}
		return fields
	case value.IsArray():
		items := []any{}
		for _, item := range value.ArrayValue() {
			if known := plain(item); known != nil {
				items = append(items, known)
			}
		}
		return items
	case value.IsComputed():
		return nil
	}
	return value.V
}

func revealed(value resource.PropertyValue) resource.PropertyValue {
	for value.IsSecret() {
		value = value.SecretValue().Element
	}
	return value
}

// completeConnection fills in the defaults, so that the state records them, and marks secrets as the official
// plugin does: the whole of it, and each credential within. Otherwise a stack that changes toolchain would differ.
func completeConnection(inputs resource.PropertyMap) {
	connection, ok := inputs["connection"]
	if !ok {
		return
	}
	connection = revealed(connection)
	defaults := resource.NewPropertyMapFromMap(map[string]any{
		"user": "root", "port": 22, "dialErrorLimit": 10, "perDialTimeout": 15,
	})
	for hop := connection; hop.IsObject(); hop = revealed(hop.ObjectValue()["proxy"]) {
		for key, value := range defaults {
			if hop.ObjectValue()[key].IsNull() {
				hop.ObjectValue()[key] = value
			}
		}
		for _, key := range []resource.PropertyKey{"password", "privateKey", "privateKeyPassword"} {
			if value := hop.ObjectValue()[key]; !value.IsNull() {
				hop.ObjectValue()[key] = resource.MakeSecret(revealed(value))
			}
		}
	}
	inputs["connection"] = resource.MakeSecret(connection)
}
