package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/call"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

const wireHeading = `"""The results and events of the tools, and the types of their arguments."""
# ` + notice + `

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Union

if TYPE_CHECKING:
    from typing_extensions import NotRequired
`

const toolsHeading = `"""A method for each built-in tool."""
# ` + notice + `

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from .. import wire
from .caller import AsyncCaller

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncTools(AsyncCaller):
    """The tools under their own names. An argument whose name Python reserves ends in _, as from_ does."""
`

// classes holds the source of each class of the module wire, by its name.
type classes map[string]string

// python returns the module of types, and that of calls.
func python() (types, calls string) {
	declared := classes{}
	var methods, module strings.Builder
	for _, t := range tool.All() {
		declared.writeMethod(&methods, t)
	}
	var events, decoders []string
	for _, event := range wire.Events {
		name, _ := declared.result(eventSchema(event), "")
		events = append(events, name)
		decoders = append(decoders, fmt.Sprintf("    %q: %s.from_json,\n", event.EventName(), name))
	}
	module.WriteString(wireHeading)
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		module.WriteString("\n\n" + declared[name])
	}
	fmt.Fprintf(&module, "\n\nEvent = Union[%s]\n\nEVENTS: dict[str, Callable[[dict[str, Any]], Event]] = {\n%s}\n", strings.Join(events, ", "), strings.Join(decoders, ""))
	fmt.Fprintf(&module, "\n# These only watch. Such a call ends with its connection, and is always safe to repeat.\nWATCHING_TOOLS = {%s}\n", quoted(toolsWith(call.Live)))
	fmt.Fprintf(&module, "# These act in no workspace.\nGLOBAL_TOOLS = {%s}\n", quoted(toolsWith(call.Global)))
	return module.String(), toolsHeading + methods.String()
}

func quoted[T any](values []T) string {
	var texts []string
	for _, value := range values {
		texts = append(texts, fmt.Sprintf("%q", fmt.Sprint(value)))
	}
	return strings.Join(texts, ", ")
}

func identifier(name string) string {
	if name == "from" {
		return "from_"
	}
	return name
}

func docstring(indent, text string) string {
	if text == "" {
		return ""
	}
	return indent + `"""` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"""` + "\n"
}

var scalars = map[string]string{"": "Any", "string": "str", "integer": "int", "number": "float", "boolean": "bool"}

// argument returns the annotation of an argument, and declares the dictionaries that it names. module is how they are reached.
func (c classes) argument(schema *jsonschema.Schema, module string) string {
	var options []string
	for _, option := range schema.AnyOf {
		options = append(options, c.argument(option, module))
	}
	switch {
	case options != nil:
		return strings.Join(options, " | ")
	case schema.Enum != nil:
		return "Literal[" + quoted(schema.Enum) + "]"
	case schema.Type == "array":
		return "Sequence[" + c.argument(schema.Items, module) + "]"
	case schema.Type != "object":
		return scalars[schema.Type]
	case schema.Title == "":
		return "Mapping[str, " + c.argument(schema.AdditionalProperties, module) + "]"
	}
	return module + c.dictionary(schema.Title+"Dict", schema, schema.PropertyOrder)
}

// dictionary declares a TypedDict with some of a schema's fields.
func (c classes) dictionary(class string, schema *jsonschema.Schema, names []string) string {
	source := "class " + class + "(TypedDict):\n"
	for _, name := range names {
		annotation := c.argument(schema.Properties[name], "")
		if !isRequired(schema, name) {
			annotation = "NotRequired[" + annotation + "]"
		}
		source += fmt.Sprintf("    %s: %s\n%s", identifier(name), annotation, docstring("    ", schema.Properties[name].Description))
	}
	c[class] = source
	return class
}

// result returns the annotation of a result, and the expression that makes it from the JSON in value. It declares the classes that it names.
func (c classes) result(schema *jsonschema.Schema, value string) (annotation, expression string) {
	var options []string
	for _, option := range schema.AnyOf {
		annotation, _ := c.result(option, "")
		options = append(options, annotation)
	}
	switch {
	case options != nil:
		return strings.Join(options, " | "), value
	case schema.Type == "array":
		item, decoded := c.result(schema.Items, "item")
		if decoded != "item" {
			value = fmt.Sprintf("[%s for item in %s]", decoded, value)
		}
		return "list[" + item + "]", value
	case schema.Type != "object":
		return scalars[schema.Type], value
	case schema.Title == "":
		item, decoded := c.result(cmp.Or(schema.AdditionalProperties, &jsonschema.Schema{}), "item")
		if decoded != "item" {
			value = fmt.Sprintf("{name: %s for name, item in %s.items()}", decoded, value)
		}
		return "dict[str, " + item + "]", value
	}
	c.dataclass(schema)
	return schema.Title, schema.Title + ".from_json(" + value + ")"
}

// dataclass declares a class in which an absent flag is false, an absent list or map is empty, and any other absent field is None.
func (c classes) dataclass(schema *jsonschema.Schema) {
	var fields, values string
	for _, name := range schema.PropertyOrder {
		property := schema.Properties[name]
		value := fmt.Sprintf("data[%q]", name)
		empty := map[string]string{"boolean": "False", "array": "[]"}[property.Type]
		if property.Type == "object" && property.Title == "" {
			empty = "{}"
		}
		if !isRequired(schema, name) && empty != "" {
			value = fmt.Sprintf("data.get(%q, %s)", name, empty)
		}
		annotation, expression := c.result(property, value)
		if !isRequired(schema, name) && empty == "" {
			annotation += " | None"
			expression = fmt.Sprintf("%s if %q in data else None", expression, name)
			if property.Title == "" {
				expression = fmt.Sprintf("data.get(%q)", name)
			}
		}
		fields += fmt.Sprintf("    %s: %s\n%s", identifier(name), annotation, docstring("    ", property.Description))
		values += "            " + expression + ",\n"
	}
	c[schema.Title] = fmt.Sprintf("@dataclasses.dataclass\nclass %[1]s:\n%[2]s\n    @classmethod\n    def from_json(cls, data: dict[str, Any]) -> %[1]s:\n        return cls(\n%[3]s        )\n",
		schema.Title, fields, values)
}

// writeMethod writes a method that takes the required arguments in order, and the others by name.
func (c classes) writeMethod(out *strings.Builder, t *call.Tool) {
	input := t.Input()
	parameters := []string{"self"}
	var entries, optional []string
	for _, name := range input.PropertyOrder {
		choosesResult := slices.ContainsFunc(t.Results, func(result call.Result) bool { return result.With == name })
		if isRequired(input, name) {
			parameters = append(parameters, identifier(name)+": "+c.argument(input.Properties[name], "wire."))
			entries = append(entries, fmt.Sprintf("%q: %s", name, identifier(name)))
		} else if !isPlace(input, name) && !choosesResult {
			optional = append(optional, name)
		}
	}
	var options []string
	if optional != nil {
		options = []string{"**options: Unpack[wire." + c.dictionary(input.Title+"Options", input, optional) + "]"}
		entries = append(entries, "**options")
	}
	signature := func(returns string, more ...string) string {
		return fmt.Sprintf("    async def %s(%s) -> %s:", t.Name, strings.Join(slices.Concat(parameters, more), ", "), returns)
	}
	made := fmt.Sprintf("await self.call(%q, {%s})", t.Name, strings.Join(entries, ", "))
	if len(t.Results[0].Schema().Properties) == 0 {
		fmt.Fprintf(out, "\n%s\n%s        %s\n", signature("None", options...), docstring("        ", t.Description), made)
		return
	}
	usual, decoded := c.result(t.Results[0].Schema(), "result")
	usual = "wire." + usual
	if len(t.Results) == 1 {
		fmt.Fprintf(out, "\n%s\n%s        result = %s\n        return wire.%s\n", signature(usual, options...), docstring("        ", t.Description), made, decoded)
		return
	}
	fmt.Fprintf(out, "\n    @overload\n%s ...\n", signature(usual, options...))
	var choices string
	for _, result := range t.Results[1:] {
		other, decodedOther := c.result(result.Schema(), "result")
		returns, parameter, condition := "wire."+other, "Literal[True]", fmt.Sprintf("options.get(%q)", result.With)
		if input.Properties[result.With].Type != "boolean" { // it only allows that result
			returns, parameter, condition = usual+" | "+returns, c.argument(input.Properties[result.With], ""), `result.get("running")`
		}
		fmt.Fprintf(out, "\n    @overload\n%s ...\n", signature(returns, append([]string{"*", result.With + ": " + parameter}, options...)...))
		choices += fmt.Sprintf("        if %s:\n            return wire.%s\n", condition, decodedOther)
	}
	fmt.Fprintf(out, "\n%s\n%s        result = %s\n%s        return wire.%s\n", signature("Any", "**options: Any"), docstring("        ", t.Description), made, choices, decoded)
}
