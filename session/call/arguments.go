package call

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/wire"
)

// Fields is a call's arguments as a JSON object, before they have been checked.
type Fields map[string]any

// arguments are a call's arguments before their tool is known.
type arguments struct {
	raw    []byte
	fields Fields
	// rewritten says that checking has changed fields, so raw is out of date.
	rewritten bool
}

func parseArguments(raw []byte) (*arguments, error) {
	if len(bytes.TrimSpace(raw)) == 0 {
		raw = []byte("{}")
	}
	a := &arguments{raw: raw}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&a.fields); err != nil || len(bytes.TrimSpace(raw[decoder.InputOffset():])) > 0 {
		return &arguments{}, wire.Invalid.Errorf(`the arguments must be one JSON object, such as {"cmd": "ls"}`)
	}
	return a, nil
}

// Text returns a string argument, or "".
func (f Fields) Text(name string) string {
	text, _ := f[name].(string)
	return text
}

// decode checks the arguments against the tool's schema, and returns them in its type. The
// library's validator is not used, since its messages do not tell a model what to change.
func (a *arguments) decode(tool *Tool) (_ any, err error) {
	if err := a.checkObject("", tool.Input(), a.fields); err != nil {
		return nil, wire.Invalid.Errorf("%v", err)
	}
	if a.rewritten {
		if a.raw, err = wire.Marshal(a.fields); err != nil {
			return nil, err
		}
	}
	args, err := tool.decode(a.raw)
	if err != nil {
		return nil, wire.Invalid.Errorf("%v", err)
	}
	return args, nil
}

func (a *arguments) checkObject(prefix string, schema *jsonschema.Schema, fields map[string]any) (err error) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property := schema.Properties[name]
		switch {
		case property == nil && schema.Properties != nil:
			return unknownArgument(prefix, name, schema)
		case fields[name] == nil && prefix == "labels.": // without it, a filter would match everybody's workspaces
			return fmt.Errorf("the label %.100q has no value; give it a string, or leave it out", name)
		case fields[name] == nil:
			delete(fields, name)
			a.rewritten = true
		default:
			if fields[name], err = a.check(prefix+name, cmp.Or(property, schema.AdditionalProperties), fields[name]); err != nil {
				return err
			}
		}
	}
	for _, name := range schema.Required {
		if fields[name] == nil {
			return fmt.Errorf("%s%s is missing: %s", prefix, name, schema.Properties[name].Description)
		}
	}
	return nil
}

func unknownArgument(prefix, name string, schema *jsonschema.Schema) error {
	names := slices.Sorted(maps.Keys(schema.Properties))
	if near := nearest(name, names); near != "" {
		return fmt.Errorf("no argument %.100q; did you mean %q?", prefix+name, prefix+near)
	}
	return fmt.Errorf("no argument %.100q; there are: %s", prefix+name, cmp.Or(strings.Join(names, ", "), "none"))
}

// check returns the value as its Go type will want it.
func (a *arguments) check(path string, schema *jsonschema.Schema, value any) (_ any, err error) {
	kind := kindOf(value)
	var wanted []string
	for _, option := range append([]*jsonschema.Schema{schema}, schema.AnyOf...) {
		if option.Type == kind || option.Type == "integer" && kind == "number" {
			schema = option
			wanted = nil
			break
		} else if option.Type != "" {
			wanted = append(wanted, withArticle(option.Type))
		}
	}
	if wanted != nil {
		return nil, fmt.Errorf("%.200s must be %s, not %s", path, strings.Join(wanted, " or "), withArticle(kind))
	}
	switch schema.Type {
	case "object":
		err = a.checkObject(path+".", schema, value.(map[string]any))
	case "array":
		items := value.([]any)
		if schema.MinItems != nil && len(items) < *schema.MinItems {
			return nil, fmt.Errorf("%s is empty; give at least one", path)
		}
		if schema.MaxItems != nil && len(items) > *schema.MaxItems {
			return nil, fmt.Errorf("%s has %d items, above the limit of %d; split them over several calls", path, len(items), *schema.MaxItems)
		}
		for i := 0; err == nil && i < len(items); i++ {
			items[i], err = a.check(path+"["+strconv.Itoa(i)+"]", schema.Items, items[i])
		}
	case "integer", "number":
		return a.checkNumber(path, schema, value.(json.Number))
	case "string":
		if schema.Enum != nil && !slices.Contains(schema.Enum, value) {
			err = fmt.Errorf("%s is %.100q; use one of %q", path, value, schema.Enum)
		}
	}
	return value, err
}

func (a *arguments) checkNumber(path string, schema *jsonschema.Schema, text json.Number) (any, error) {
	number, _ := text.Float64() // infinite if it is out of range
	high := float64(1 << 53)
	if schema.Maximum != nil {
		high = *schema.Maximum
	}
	switch {
	case math.Abs(number) > high && (number > 0 || schema.Minimum == nil):
		return nil, fmt.Errorf("%s is %.30s, above the limit of %.0f; %s", path, text, high, cmp.Or(schema.Comment, "use less"))
	case schema.Minimum != nil && number < *schema.Minimum:
		return nil, fmt.Errorf("%s is %.30s, and must be at least %g", path, text, *schema.Minimum)
	case schema.Type == "integer" && number != math.Trunc(number):
		return nil, fmt.Errorf("%s is %.30s, and must be a whole number", path, text)
	case schema.Type == "integer" && strings.ContainsAny(string(text), ".eE"):
		a.rewritten = true
		return json.Number(strconv.FormatInt(int64(number), 10)), nil
	}
	return text, nil
}

func kindOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		return "number"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

func withArticle(kind string) string {
	switch kind {
	case "null":
		return kind
	case "array", "object", "integer":
		return "an " + kind
	}
	return "a " + kind
}

// nearest returns the name that a mistaken one was probably meant to be, or "".
func nearest(mistake string, names []string) (best string) {
	if len(mistake) > 100 {
		return ""
	}
	mistake = strings.ToLower(mistake)
	bestDistance := min(2, len(mistake)/2) + 1
	for _, name := range names {
		distance := levenshtein.ComputeDistance(mistake, name)
		if len(mistake) > 2 && (strings.HasPrefix(name, mistake) || strings.HasSuffix(name, mistake)) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best = name
			bestDistance = distance
		}
	}
	return best
}
