package hubtest

import (
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/tool"
)

var resultSchemas = sync.OnceValue(func() map[string]*jsonschema.Resolved {
	schemas := map[string]*jsonschema.Resolved{}
	for _, each := range tool.All() {
		resolved, err := each.Output().CloneSchemas().Resolve(nil)
		if err != nil {
			panic(err)
		}
		schemas[each.Name] = resolved
	}
	return schemas
})

// checkResult makes every test check the schemas, from which the libraries get their types. It knows no skill's.
func checkResult(name string, result map[string]any) error {
	if schema := resultSchemas()[name]; schema != nil {
		return schema.Validate(result)
	}
	return nil
}
