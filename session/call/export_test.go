package call

import "sandhub/hub/events"

import (
	"github.com/google/jsonschema-go/jsonschema"
)

// These let the tests of package call_test, which can import the tools, check arguments without a hub.

func CheckValue(path string, schema *jsonschema.Schema, value any) error {
	_, err := new(arguments).check(path, schema, value)
	return err
}

func Decode(tool *Tool, raw string) (any, error) {
	a, err := parseArguments([]byte(raw))
	events.Subject(a.fields)
	if err != nil {
		return nil, err
	}
	return a.decode(tool)
}
