// Command generate writes the parts of the Python and TypeScript libraries that follow from the tool
// table, and the blocking half of the Python one. It runs in the directory server/client.
package main

import (
	"log"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/call"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

const notice = "Generated from the tool table by `task generate`. Do not edit."

func main() {
	files, err := generate(".")
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range files {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the files' contents by their paths in dir.
func generate(dir string) (map[string]string, error) {
	types, calls := python()
	files := map[string]string{"typescript/src/wire.ts": typescript(), pythonPackage + "wire.py": types, asyncPackage + "tools.py": calls}
	blocking, err := blockingPython(dir, calls)
	maps.Copy(files, blocking)
	return files, err
}

func eventSchema(event wire.Event) *jsonschema.Schema {
	return call.ResultSchemaOf(reflect.TypeOf(event))
}

func toolsWith(trait call.Trait) (names []string) {
	for _, t := range tool.All() {
		if t.Has(trait) {
			names = append(names, t.Name)
		}
	}
	return names
}

func isRequired(schema *jsonschema.Schema, name string) bool {
	return slices.Contains(schema.Required, name)
}

// isPlace reports whether an argument only says where a tool acts.
func isPlace(schema *jsonschema.Schema, name string) bool {
	return schema.Properties["tree"] != nil && (name == "workspace" || name == "tree")
}
