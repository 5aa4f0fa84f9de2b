package hubtest

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/call"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

// Part is a string that Expect looks for inside another.
type Part string

// Expect checks the values at paths. nil expects no value. Since a misspelt path has no value either,
// such a path must be one of the protocol's, or lead past the end of a list.
func Expect(t testing.TB, got, want Object) {
	t.Helper()
	for path, value := range want {
		gotJSON, _ := json.Marshal(got.At(path))
		wantJSON, _ := json.Marshal(value)
		matches := string(gotJSON) == string(wantJSON)
		if part, isPart := value.(Part); isPart {
			text, isText := got.At(path).(string)
			matches = isText && strings.Contains(text, string(part))
		}
		if !matches {
			whole, _ := json.Marshal(got)
			t.Errorf("%s is %.400s, want %.400s\n  in %.800s", path, gotJSON, wantJSON, whole)
		} else if got.At(path) == nil && !inProtocol(path) && !pastEnd(got, path) {
			t.Errorf("no message of the protocol has the path %s", path)
		}
	}
}

// ExpectOnlyIn checks that one object has values at some paths, and that another has none there.
func ExpectOnlyIn(t testing.TB, has, lacks Object, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if has.At(path) == nil || lacks.At(path) != nil {
			t.Errorf("%s is %.200v and %.200v, want only the first", path, has.At(path), lacks.At(path))
		}
	}
}

func pastEnd(got Object, path string) bool {
	dot := strings.LastIndexByte(path, '.')
	_, isList := got.At(path[:max(dot, 0)]).([]any)
	_, err := strconv.Atoi(path[dot+1:])
	return isList && err == nil
}

// protocolSchemas returns the schemas of the envelope, the error, each result and event, and the items of their lists.
var protocolSchemas = sync.OnceValue(func() []*jsonschema.Schema {
	failure := call.SchemaOf(reflect.TypeFor[wire.Error]())
	var results []*jsonschema.Schema
	for _, each := range tool.All() {
		results = append(results, each.Output())
	}
	envelope := &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"id": {}, "event": {}, "seq": {}, "result": {AnyOf: results}, "error": failure}}
	schemas := append([]*jsonschema.Schema{envelope, failure}, results...)
	for _, event := range wire.Events {
		schemas = append(schemas, call.SchemaOf(reflect.TypeOf(event)))
	}
	for _, result := range results {
		for _, property := range result.Properties {
			schemas = append(schemas, property.Items)
		}
	}
	return schemas
})

func inProtocol(path string) bool {
	return hasPath(&jsonschema.Schema{AnyOf: protocolSchemas()}, strings.Split(path, "."))
}

func hasPath(schema *jsonschema.Schema, steps []string) bool {
	if schema == nil || len(steps) == 0 {
		return schema != nil
	}
	for _, option := range schema.AnyOf {
		if hasPath(option, steps) {
			return true
		}
	}
	if _, err := strconv.Atoi(steps[0]); err == nil && schema.Items != nil {
		return hasPath(schema.Items, steps[1:])
	}
	if schema.Properties != nil {
		return hasPath(schema.Properties[steps[0]], steps[1:])
	}
	return hasPath(schema.AdditionalProperties, steps[1:])
}
