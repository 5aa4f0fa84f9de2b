package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"sandhub/session/wire"
)

// skillKind replaces a skill's name when defaults and formatting are chosen by tool name. No tool can
// have this name.
const skillKind = "(skill)"

const (
	// answerAfterMS is safely below the 60 s after which the official TypeScript client gives up.
	answerAfterMS = 50_000
	longestRunMS  = 600_000
)

// core lists the tools that are offered by default. advice is appended to the tool's description.
var core = [...]struct{ name, advice string }{
	{"exec", "Each call is a new bash, so cd and variables do not carry over. Without timeout_ms, a call answers after 50 s with an id for process_wait, and the command runs on for up to 10 minutes. " +
		"Start servers and watchers with detach, then use process_wait and process_output."},
	{"kernel_run", "Use it for data work and for trying things step by step. Matplotlib figures come back as images."},
	{"kernel_restart", ""},
	{"read", "Read several files in one call. A long file is cut, and the answer gives the offset to go on from. Pictures come back as images."},
	{"write", "To change part of a file, use edit."},
	{"edit", "Each old must match the file exactly, with its indentation, and without the line numbers that read adds."},
	{"grep", ""},
	{"list", "Give depth or glob to keep the answer short."},
	{"process_output", "It also reads the part of a job's or a cell's output that was cut."},
	{"process_wait", "Use it in place of sleep, to know when a server is ready."},
	{"process_write", "End a line with \\n."},
	{"process_close_stdin", ""},
	{"process_screen", `Start the program with "detach": true and "pty": true.`},
	{"process_kill", ""},
	{"process_list", ""},
	{"port_list", ""},
	{"snapshot_create", "Take one before a risky change, and keep its id."},
	{"snapshot_restore", "It undoes every change since, also those that others have made."},
	{"skill_save", "Use it for a command that will be needed again, also in later conversations."},
}

var (
	// liveTools and liveArguments need events, which a model does not get.
	liveTools     = []string{"process_attach", "call_attach", "events", "watch", "kernel_input"}
	liveArguments = []string{"stream", "keep_output", "stdin_open", "announce", "allow_input"}
	// rareArguments are left out of the default schemas, which a model reads in every conversation.
	rareArguments = []string{
		"tree", "cols", "rows", "restart", "parse", "retry", "charset", "clean", "quiet", "pictures", "redraw", "answer_after_ms",
		"profile", "wait_for_output", "untimed", "typescript", "value_data", "attributes", "details", "all",
	}
	rareArgumentsOf = map[string][]string{"snapshot_create": {"name"}, "exec": {"anywhere"}, "kernel_run": {"cwd", "env"}}
)

func coreIndex(name string) int {
	return slices.IndexFunc(core[:], func(tool struct{ name, advice string }) bool { return tool.name == name })
}

func isCore(name string) bool { return coreIndex(name) >= 0 }

// isSkill checks the schema: only a built-in tool's schema has a title. A list of built-in names would
// mistake a newer hub's tools for skills, and offer them.
func isSkill(tool wire.Tool) bool {
	var schema struct{ Title string }
	return json.Unmarshal(tool.InputSchema, &schema) == nil && schema.Title == ""
}

// parameters returns the names of a skill's parameters. They may collide with options such as max_bytes.
func parameters(skill wire.Tool) []string {
	return as[struct{ Required []string }](skill.InputSchema).Required
}

func (v View) offered(ctx context.Context) ([]wire.Tool, error) {
	var list wire.Tools
	encoded, err := v.Hub(ctx, "tools", nil, nil)
	if err == nil {
		err = json.Unmarshal(encoded, &list)
	}
	return slices.DeleteFunc(list.Tools, func(tool wire.Tool) bool {
		return !isSkill(tool) && (slices.Contains(liveTools, tool.Name) || strings.HasPrefix(tool.Name, "model_") || !v.All && !isCore(tool.Name))
	}), err
}

// find returns nil if no such tool is offered.
func (v View) find(ctx context.Context, name string) (*wire.Tool, error) {
	tools, err := v.offered(ctx)
	if i := slices.IndexFunc(tools, func(tool wire.Tool) bool { return tool.Name == name }); i >= 0 {
		return &tools[i], nil
	}
	return nil, err
}

func (v View) describe(tool wire.Tool) wire.ModelTool {
	schema, _ := decodeObject(tool.InputSchema) // the hub made it
	properties, _ := schema["properties"].(object)
	hidden := []string{"workspace", "tree"}
	if v.All {
		hidden = nil
	}
	if isSkill(tool) {
		hidden = append(hidden, slices.DeleteFunc([]string{"max_bytes", "clean", "answer_after_ms"}, func(name string) bool { return slices.Contains(parameters(tool), name) })...)
	} else {
		hidden = append(hidden, liveArguments...)
		if !v.All {
			hidden = slices.Concat(hidden, rareArguments, rareArgumentsOf[tool.Name])
		}
		for name, value := range defaults(tool.Name) {
			if property, ok := properties[name].(object); ok {
				property["default"] = value
			}
		}
		if property, ok := properties["timeout_ms"].(object); ok && (tool.Name == "exec" || tool.Name == "kernel_run") {
			delete(property, "default")
			property["description"] = "the time limit, at most 600000 unless detached; the call then waits for the end"
		}
		if property, ok := properties["max_bytes"].(object); ok {
			property["description"] = "the most bytes to give of each stream"
		}
		if i := coreIndex(tool.Name); i >= 0 && core[i].advice != "" {
			tool.Description += " " + core[i].advice
		}
	}
	for _, name := range hidden {
		delete(properties, name)
	}
	return wire.ModelTool{Name: tool.Name, Description: tool.Description, InputSchema: v.simplifySchema(schema), ReadOnly: tool.ReadOnly}
}

// simplifySchema reduces a schema to the subset of JSON Schema that all model providers accept. It removes
// boolean schemas, titles and comments. Unless v.All is set, it also replaces anyOf with its first type.
func (v View) simplifySchema(value any) object {
	schema, ok := value.(object)
	if !ok {
		return object{"type": "object"}
	}
	delete(schema, "title")
	delete(schema, "$comment")
	if options, ok := schema["anyOf"].([]any); ok && !v.All {
		delete(schema, "anyOf")
		schema["type"] = v.simplifySchema(options[0])["type"]
		if schema["description"] == "a bash script, or an array to run without a shell" {
			schema["description"] = "a bash script"
		}
	} else if !ok && schema["type"] == nil {
		schema["type"] = "object"
	}
	if _, boolean := schema["additionalProperties"].(bool); boolean {
		delete(schema, "additionalProperties")
	}
	for _, name := range []string{"items", "additionalProperties"} {
		if inner, ok := schema[name]; ok {
			schema[name] = v.simplifySchema(inner)
		}
	}
	properties, _ := schema["properties"].(object)
	for name, property := range properties {
		properties[name] = v.simplifySchema(property)
	}
	return schema
}

// defaults returns the arguments that keep a tool's answer to a size that suits a model.
func defaults(kind string) object {
	switch kind {
	case skillKind:
		return object{"max_bytes": streamBudget, "clean": true, "answer_after_ms": answerAfterMS}
	case "exec", "kernel_run", "process_output", "process_wait":
		return object{"max_bytes": streamBudget, "clean": true}
	case "execute":
		return object{"max_bytes": streamBudget, "answer_after_ms": answerAfterMS}
	case "read":
		return object{"pictures": true}
	case "grep":
		return object{"limit": 100}
	case "list":
		return object{"limit": 300}
	case "history":
		return object{"limit": 30}
	}
	return nil
}

// arguments are the arguments of one call, with defaults applied.
type arguments struct {
	fields object
	// exact says that the client set max_bytes or asked for base64, so the answer is not cut again.
	exact bool
}

func (a arguments) encode() json.RawMessage {
	encoded, _ := wire.Marshal(a.fields) // it was decoded from JSON
	return encoded
}

// arguments validates a call's arguments and adds the defaults, except those that collide with a skill's
// parameters.
func (v View) arguments(kind string, parameters []string, given json.RawMessage) (arguments, error) {
	fields, err := decodeObject(given)
	if err != nil {
		return arguments{}, wire.Invalid.Errorf(`the arguments must be one JSON object, such as {"cmd": "ls"}`)
	}
	if fields["workspace"] != nil && !v.All {
		return arguments{}, wire.Forbidden.Errorf("these tools work in one workspace; leave workspace out")
	}
	if kind == skillKind {
		for name, value := range defaults(kind) {
			if !slices.Contains(parameters, name) {
				fields[name] = value
			}
		}
		return arguments{fields: fields}, nil
	}
	for _, name := range liveArguments {
		if fields[name] == true {
			return arguments{}, wire.Invalid.Errorf(`%s needs events, which a model does not get; leave it out, or use "detach": true with process_write and process_output`, name)
		}
	}
	binary := fields["encoding"] == "base64"
	args := arguments{fields: fields, exact: binary || fields["max_bytes"] != nil}
	for name, value := range defaults(kind) {
		if fields[name] == nil && (name != "clean" && name != "pictures" || !binary) {
			fields[name] = value
		}
	}
	if (kind == "exec" || kind == "kernel_run") && fields["timeout_ms"] == nil && fields["detach"] != true {
		fields["timeout_ms"] = longestRunMS
		fields["answer_after_ms"] = cmp.Or(fields["answer_after_ms"], any(answerAfterMS))
	}
	return args, nil
}

type object = map[string]any

// decodeObject decodes a JSON object, and keeps numbers as written. Empty input and null give an empty object.
func decodeObject(encoded json.RawMessage) (fields object, err error) {
	decoder := json.NewDecoder(bytes.NewReader([]byte(cmp.Or(string(encoded), "null"))))
	decoder.UseNumber()
	err = decoder.Decode(&fields)
	if err == nil && decoder.More() {
		err = errors.New("more follows the object")
	}
	if fields == nil {
		fields = object{}
	}
	return fields, err
}
