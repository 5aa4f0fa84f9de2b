package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/call"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

// declarations holds the body of each interface, by the name of its Go type.
type declarations map[string]string

func typescript() string {
	var out strings.Builder
	declared := declarations{}
	out.WriteString("// " + notice + "\n\n/** `outputWith` has the results that an argument makes possible. */\nexport interface ToolTable {\n")
	for _, t := range tool.All() {
		var others []string
		for _, result := range t.Results[1:] {
			others = append(others, result.With+": "+declared.typeOf(result.Schema()))
		}
		outputWith := ""
		if others != nil {
			outputWith = "; outputWith: { " + strings.Join(others, "; ") + " }"
		}
		fmt.Fprintf(&out, "%s  %s: { input: %s; output: %s%s };\n", comment(t.Description), t.Name, declared.typeOf(t.Input()), declared.typeOf(t.Results[0].Schema()), outputWith)
	}
	out.WriteString("}\n\nexport interface EventTable {\n")
	for _, event := range wire.Events {
		fmt.Fprintf(&out, "  %s: %s;\n", event.EventName(), declared.typeOf(eventSchema(event)))
	}
	out.WriteString("}\n")
	writeNames(&out, "The built-in tools.", "toolNames", namesOf(tool.All()))
	writeNames(&out, "The tools that change nothing.", "readingTools", toolsWith(call.Reads))
	writeNames(&out, "The tools that only watch. Such a call ends with its connection, and is always safe to repeat.", "watchingTools", toolsWith(call.Live))
	writeNames(&out, "The tools that act in no workspace.", "globalTools", toolsWith(call.Global))
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		fmt.Fprintf(&out, "\nexport interface %s {\n%s}\n", name, declared[name])
	}
	return out.String()
}

func namesOf(tools []*call.Tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Name)
	}
	return names
}

func writeNames(out *strings.Builder, description, constant string, names []string) {
	fmt.Fprintf(out, "\n/** %s */\nexport const %s: readonly string[] = [\n", description, constant)
	for _, name := range names {
		fmt.Fprintf(out, "  %q,\n", name)
	}
	out.WriteString("];\n")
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
		if isRequired(schema, name) {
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
