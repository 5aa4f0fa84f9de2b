package call_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/call"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

func TestEachRangeOfTheTableHoldsAtBothEnds(t *testing.T) {
	tried := 0
	try := func(path string, schema *jsonschema.Schema, inside, outside any) {
		tried++
		if err := call.CheckValue(path, schema, inside); err != nil {
			t.Errorf("at its limit: %v", err)
		}
		if err := call.CheckValue(path, schema, outside); err == nil || !strings.HasPrefix(err.Error(), path) {
			t.Errorf("%s beyond its limit: %v", path, err)
		}
	}
	number := func(n float64) json.Number { return json.Number(strconv.FormatFloat(n, 'f', -1, 64)) }
	var walk func(path string, schema *jsonschema.Schema)
	walk = func(path string, schema *jsonschema.Schema) {
		if n := schema.Minimum; n != nil {
			try(path, schema, number(*n), number(*n-1))
		}
		if n := schema.Maximum; n != nil {
			try(path, schema, number(*n), number(*n+1))
		}
		if n := schema.MaxItems; n != nil {
			ofAnything := *schema
			ofAnything.Items = &jsonschema.Schema{}
			try(path, &ofAnything, make([]any, *n), make([]any, *n+1))
		}
		if schema.Items != nil {
			walk(path+"[]", schema.Items)
		}
		for name, property := range schema.Properties {
			walk(path+"."+name, property)
		}
	}
	for _, each := range tool.All() {
		walk(each.Name, each.Input())
	}
	if tried == 0 {
		t.Error("the table has no ranges")
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"cmd": ["a"], "timeout_ms": 1e3, "env": {"A": null}, "retry": {"attempts": -1e999}}`)
	f.Add(`{"files": [{"path": "a", "edits": [null]}], "calls": [{"tool": "a", "arguments": 1}], "mode": "9"}`)
	f.Add(`{"calls": [{"tool": "a", "arguments": ` + strings.Repeat(`{"a":[`, 400) + strings.Repeat("]}", 400) + "}]}")
	tools := tool.All()
	f.Fuzz(func(t *testing.T, raw string) {
		for _, each := range tools {
			if _, err := call.Decode(each, raw); err != nil && wire.ErrorOf(err).Code != wire.Invalid {
				t.Fatalf("%s %s: %v", each.Name, raw, err)
			}
		}
	})
}

// A path that is not declared would get past the policy.
func TestToolsDeclareTheirPaths(t *testing.T) {
	for name, arguments := range map[string]string{
		"read": `{"paths": ["P"]}`, "write": `{"path": "P", "content": ""}`, "edit": `{"files": [{"path": "P", "edits": [{"old": "a", "new": "b"}]}]}`,
		"grep": `{"pattern": "a", "path": "P"}`, "list": `{"path": "P"}`, "watch": `{"path": "P"}`, "remove": `{"path": "P"}`, "move": `{"from": "P", "to": "P"}`,
		"exec": `{"cmd": "a", "cwd": "P"}`, "execute": `{"filename": "P"}`, "container_build": `{"tag": "a", "context": "P", "dockerfile": "P"}`,
	} {
		tools := tool.All()
		args, err := call.Decode(tools[slices.IndexFunc(tools, func(t *call.Tool) bool { return t.Name == name })], arguments)
		if paths := wire.Paths(args); strings.Join(paths, "") != strings.Repeat("P", strings.Count(arguments, "P")) {
			t.Errorf("%s names the paths %q (%v)", name, paths, err)
		}
	}
}
