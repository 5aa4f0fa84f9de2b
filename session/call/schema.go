package call

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/wire"
)

func stringOrList(minItems int) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "array", Items: &jsonschema.Schema{Type: "string"}, MinItems: &minItems}}}
}

// SchemaOf returns the schema of a type of package wire, with what its tags add. It has no list of
// types, since null is never more than absence, and some model providers reject such lists.
func SchemaOf(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[wire.Cmd]():        stringOrList(1),
		reflect.TypeFor[wire.Network]():    stringOrList(0),
		reflect.TypeFor[wire.Mode]():       {AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "integer"}}},
		reflect.TypeFor[[]byte]():          {Type: "string"},
		reflect.TypeFor[json.RawMessage](): {},
	}})
	if err != nil {
		panic(err) // the types are fixed, and the reference is generated from them all
	}
	refine(schema, t)
	return schema
}

// ResultSchemaOf is SchemaOf for what the hub sends, to which a later release may add fields.
func ResultSchemaOf(t reflect.Type) *jsonschema.Schema {
	schema := SchemaOf(t)
	allowMoreFields(schema)
	return schema
}

func allowMoreFields(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if schema.Properties != nil {
		schema.AdditionalProperties = nil
	}
	for _, property := range schema.Properties {
		allowMoreFields(property)
	}
	allowMoreFields(schema.Items)
	allowMoreFields(schema.AdditionalProperties)
}

func refine(schema *jsonschema.Schema, t reflect.Type) {
	if types := slices.DeleteFunc(slices.Clone(schema.Types), func(name string) bool { return name == "null" }); len(types) == 1 {
		schema.Type = types[0]
	}
	schema.Types = nil
	switch {
	case t.Kind() == reflect.Pointer:
		refine(schema, t.Elem())
	case t.Kind() == reflect.Slice && schema.Items != nil:
		refine(schema.Items, t.Elem())
	case t.Kind() == reflect.Map:
		refine(schema.AdditionalProperties, t.Elem())
	case t.Kind() == reflect.Struct && schema.Type == "object":
		schema.Title = t.Name()
		if schema.Properties == nil {
			schema.Properties = map[string]*jsonschema.Schema{}
		}
		for _, field := range reflect.VisibleFields(t) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property := schema.Properties[name]; property != nil {
				refine(property, field.Type)
				applyTags(property, field.Tag)
			}
			if len(field.Index) > 1 && t.Field(field.Index[0]).Type.Kind() == reflect.Pointer { // it is absent with the struct that it is in
				schema.Required = slices.DeleteFunc(schema.Required, func(required string) bool { return required == name })
			}
		}
	}
}

func applyTags(schema *jsonschema.Schema, tag reflect.StructTag) {
	low, high, _ := strings.Cut(tag.Get("range"), ",")
	if schema.Type == "array" {
		schema.MinItems = bound[int](low)
		schema.MaxItems = bound[int](high)
	} else if low != "" {
		schema.Minimum = bound[float64](low)
		schema.Maximum = bound[float64](high)
	}
	if values, ok := tag.Lookup("enum"); ok {
		for value := range strings.SplitSeq(values, ",") {
			schema.Enum = append(schema.Enum, value)
		}
	}
	if value, ok := tag.Lookup("default"); ok {
		schema.Default = []byte(value)
		if schema.Type == "string" {
			schema.Default = fmt.Appendf(nil, "%q", value)
		}
	}
	if hint, ok := tag.Lookup("hint"); ok {
		schema.Comment = hint
	}
}

func bound[T int | float64](text string) *T {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil
	}
	return new(T(value))
}
