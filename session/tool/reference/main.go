// Command reference prints docs/tools.md, from the tool table.
package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/call"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

func main() { fmt.Print(reference()) }

func reference() string {
	var page strings.Builder
	page.WriteString("# Tools\n\n<!-- Generated from the tool table by `task generate`. -->\n\n" +
		"A tool that acts in a workspace also takes `workspace` (an id or a name) and `tree`. Arguments in **bold** are required.\n" +
		"[protocol.md](protocol.md) has the rules that all tools share.\n\n")
	for _, family := range tool.Families() {
		var links []string
		for _, t := range family.Tools {
			links = append(links, fmt.Sprintf("[%s](#%[1]s)", t.Name))
		}
		fmt.Fprintf(&page, "- %s: %s\n", family.Title, strings.Join(links, ", "))
	}
	for _, family := range tool.Families() {
		fmt.Fprintf(&page, "\n## %s\n", family.Title)
		for _, t := range family.Tools {
			fmt.Fprintf(&page, "\n### %s\n\n%s%s\n", t.Name, t.Description, notes(t))
			table(&page, "Argument", t.Input())
			for _, result := range t.Results {
				table(&page, strings.TrimSuffix("Result with `"+result.With+"`", " with ``"), result.Schema())
			}
		}
	}
	page.WriteString("\n## Events\n")
	for _, event := range wire.Events {
		fmt.Fprintf(&page, "\n### The event %s\n", event.EventName())
		table(&page, "Field", call.SchemaOf(reflect.TypeOf(event)))
	}
	return page.String()
}

func notes(t *call.Tool) (text string) {
	for _, note := range []struct {
		trait call.Trait
		text  string
	}{{call.Reads, " It only reads."}, {call.Admin, " It needs the admin token."}, {call.Live, " It needs a WebSocket."}} {
		if t.Has(note.trait) {
			text += note.text
		}
	}
	return text
}

func table(page *strings.Builder, heading string, schema *jsonschema.Schema) {
	if lines := rows("", schema, heading == "Argument"); len(lines) > 0 {
		fmt.Fprintf(page, "\n| %s | Type | Meaning |\n|---|---|---|\n%s\n", heading, strings.Join(lines, "\n"))
	}
}

func rows(prefix string, schema *jsonschema.Schema, input bool) (lines []string) {
	if schema.Items != nil {
		return rows(strings.TrimSuffix(prefix, ".")+"[].", schema.Items, input)
	}
	for _, name := range schema.PropertyOrder {
		property := schema.Properties[name]
		label := "`" + prefix + name + "`"
		if input && prefix == "" && (name == "tree" || name == "workspace" && schema.Properties["tree"] != nil) {
			continue
		}
		if input && slices.Contains(schema.Required, name) {
			label = "**" + label + "**"
		}
		meaning := strings.NewReplacer("|", `\|`, "*", `\*`).Replace(property.Description)
		lines = append(lines, fmt.Sprintf("| %s | %s | %s |", label, describe(property, input), meaning))
		lines = append(lines, rows(prefix+name+".", property, input)...)
		if input && property.Properties == nil && property.AdditionalProperties != nil {
			lines = append(lines, rows(prefix+name+".NAME.", property.AdditionalProperties, input)...)
		}
	}
	return lines
}

func describe(schema *jsonschema.Schema, input bool) string {
	var options []string
	for _, option := range schema.AnyOf {
		options = append(options, describe(option, false))
	}
	for _, value := range schema.Enum {
		options = append(options, fmt.Sprintf("`%s`", value))
	}
	text := schema.Type
	switch {
	case options != nil:
		text = strings.Join(options, " or ")
	case text == "":
		text = "any"
	case schema.Items != nil:
		text = describe(schema.Items, false) + "[]"
	}
	if input && schema.Maximum != nil && *schema.Maximum < 1e7 {
		text += fmt.Sprintf(", %.0f to %.0f", *schema.Minimum, *schema.Maximum)
	}
	if input && schema.MaxItems != nil {
		text += fmt.Sprintf(", %d to %d", *schema.MinItems, *schema.MaxItems)
	}
	if schema.Default != nil {
		text += fmt.Sprintf(", default `%s`", schema.Default)
	}
	return text
}
