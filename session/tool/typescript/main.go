// Command typescript prints web/src/hub/wire.ts, the console's types, from the tool table.
package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/call"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

func main() { fmt.Print(module()) }

// declarations holds the body of each interface, by the name of its Go type.
type declarations map[string]string

func module() string {
	var out strings.Builder
	declared := declarations{}
	out.WriteString("// Generated from the tool table by `task generate`. Do not edit.\n\nexport interface ToolTable {\n")
	for _, family := range tool.Families() {
		for _, t := range family.Tools {
			fmt.Fprintf(&out, "%s  %s: { input: %s; output: %s };\n", comment(t.Description), t.Name, declared.typeOf(t.Input()), declared.typeOf(t.Results[0].Schema()))
		}
	}
	out.WriteString("}\n\nexport interface EventTable {\n")
	for _, event := range wire.Events {
		fmt.Fprintf(&out, "  %s: %s;\n", event.EventName(), declared.typeOf(call.SchemaOf(reflect.TypeOf(event))))
	}
	out.WriteString("}\n\n/** The tools that change nothing. */\nexport const readingTools: readonly string[] = [\n")
	for _, family := range tool.Families() {
		for _, t := range family.Tools {
			if t.Has(call.Reads) {
				fmt.Fprintf(&out, "  %q,\n", t.Name)
			}
		}
	}
	out.WriteString("];\n")
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		fmt.Fprintf(&out, "\nexport interface %s {\n%s}\n", name, declared[name])
	}
	return out.String()
}

// typeOf returns the TypeScript for a schema, and declares the interfaces that it names.
func (d declarations) typeOf(schema *jsonschema.Schema) string {
	var options []string
	for _, option := range schema.AnyOf {
		options = append(options, d.typeOf(option))
	}
	for _, value := range schema.Enum {
		options = append(options, fmt.Sprintf("%q", value))
	}
	switch {
	case options != nil:
		return strings.Join(options, " | ")
	case schema.Type == "":
		return "unknown"
	case schema.Type == "integer":
		return "number"
	case schema.Type == "array":
		item := d.typeOf(schema.Items)
		if strings.Contains(item, " | ") {
			item = "(" + item + ")"
		}
		return item + "[]"
	case schema.Type != "object":
		return schema.Type
	case schema.Title == "":
		return "Record<string, " + d.typeOf(schema.AdditionalProperties) + ">"
	case len(schema.Properties) == 0:
		return "Record<string, never>"
	}
	var body strings.Builder
	for _, name := range schema.PropertyOrder {
		property := schema.Properties[name]
		mark := "?"
		if slices.Contains(schema.Required, name) {
			mark = ""
		}
		fmt.Fprintf(&body, "%s  %s%s: %s;\n", comment(property.Description), name, mark, d.typeOf(property))
	}
	d[schema.Title] = body.String()
	return schema.Title
}

func comment(text string) string {
	if text == "" {
		return ""
	}
	return "  /** " + strings.ReplaceAll(text, "*/", `*\/`) + " */\n" // a glob would end the comment
}
