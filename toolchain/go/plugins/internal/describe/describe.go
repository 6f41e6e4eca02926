// Package describe lets the contract tests ask a plugin which properties it really takes. The offline plugins have no
// Pulumi schema, as no SDK is generated from them.
package describe

import (
	"encoding/json"
	"log"
	"os"
	"reflect"
	"strings"
)

// Package maps a token to its properties.
type Package map[string]Properties

// Properties are named as the SDKs send them.
type Properties map[string]Property

// Property has the shape scalar, map, list or object. Fields are those of the object, or of the list's objects.
type Property struct {
	Shape  string     `json:"shape"`
	Input  bool       `json:"input"`
	Fields Properties `json:"fields,omitempty"`
}

// IfAsked prints the description and exits, if the program was run with the one argument `describe`.
func IfAsked(description func() Package) {
	if len(os.Args) != 2 || os.Args[1] != "describe" {
		return
	}
	if err := json.NewEncoder(os.Stdout).Encode(description()); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// Struct describes the inputs that a pointer to a struct with `pulumi` tags decodes.
func Struct(pointer any) Properties { return fields(reflect.TypeOf(pointer).Elem()) }

func fields(of reflect.Type) Properties {
	properties := Properties{}
	for _, field := range reflect.VisibleFields(of) {
		name, _, _ := strings.Cut(field.Tag.Get("pulumi"), ",")
		if name == "" {
			continue
		}
		held := field.Type
		if held.Kind() == reflect.Pointer {
			held = held.Elem()
		}
		property := Property{Shape: "scalar", Input: true}
		switch held.Kind() {
		case reflect.Map:
			property.Shape = "map"
		case reflect.Slice:
			property.Shape = "list"
		case reflect.Struct:
			property.Shape, property.Fields = "object", fields(held)
		}
		properties[name] = property
	}
	return properties
}
