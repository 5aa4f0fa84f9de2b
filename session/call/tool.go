package call

import (
	"context"
	"encoding/json"
	"reflect"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/session/wire"
)

// Trait says how a tool differs from one that changes a running workspace.
type Trait uint

const (
	// Reads changes nothing, so it ignores keys, and a read-only token may call it.
	Reads Trait = 1 << iota
	// Passive does not count as activity, and does not wake the workspace. Its call has no Lease.
	Passive
	// Global acts in no workspace.
	Global
	// Admin needs the admin token.
	Admin
	// Live answers in events, so it needs a WebSocket.
	Live
	// Subscribes delays its caller's later calls until it calls Subscribed, so that it sees what they do.
	Subscribes
	// Evaluates can run the workspace's code, such as a property, so a read-only token may not call it.
	Evaluates
	// Frequent is left out of the history, though watchers see it.
	Frequent
	// Delegates only makes other calls, whose rights are checked one by one.
	Delegates
	// StartsKernel is refused under a policy that cannot check kernels.
	StartsKernel
	// StartsNoProcess leaves the detached processes that a stop has ended for the next call to start.
	StartsNoProcess
	// NeedsBuilder is offered only by a hub that builds containers.
	NeedsBuilder
	// FreesSpace runs even if the disk has no room for its key, which then lasts only as long as the hub.
	FreesSpace
	// NeedsCluster is offered only by a hub in a cluster.
	NeedsCluster
	// SpansHub is Global when its argument all is true.
	SpansHub
)

// Tool is something that a client can call. The tags of its argument and result types declare its paths
// and its secret fields; see wire.Paths and wire.HoldsSecret.
type Tool struct {
	Name, Description string
	Traits            Trait
	// Input returns the schema of the arguments, which must not be changed.
	Input func() *jsonschema.Schema
	// Results are the forms that its result can have. The first is the usual one.
	Results []Result

	// secrets returns the names of the arguments that no record may have.
	secrets func() []string
	order   Order
	decode  func(checked []byte) (any, error)
	run     func(ctx context.Context, c *Call, args any) (any, error)

	describing sync.Once
	described  wire.Tool
}

// Result is one form of a tool's result.
type Result struct {
	// With names the argument without which the result never has this form, or is empty.
	With string
	// Schema returns a schema that must not be changed.
	Schema func() *jsonschema.Schema
}

// ResultOf returns the form of a result of type R.
func ResultOf[R any](with string) Result {
	return Result{With: with, Schema: sync.OnceValue(func() *jsonschema.Schema { return ResultSchemaOf(reflect.TypeFor[R]()) })}
}

// Unfinished is the result of a call that has answered before the end of its command.
var Unfinished = ResultOf[wire.Unfinished]("answer_after_ms")

// Output returns the schema that every result of the tool meets.
func (t *Tool) Output() *jsonschema.Schema {
	if len(t.Results) == 1 {
		return t.Results[0].Schema()
	}
	schema := &jsonschema.Schema{Type: "object"}
	for _, result := range t.Results {
		schema.AnyOf = append(schema.AnyOf, result.Schema())
	}
	return schema
}

// Describe returns the tool as the tool named tools lists it.
func (t *Tool) Describe() wire.Tool {
	t.describing.Do(func() {
		input, _ := json.Marshal(t.Input()) // the schemas come from fixed types
		output, _ := json.Marshal(t.Output())
		t.described = wire.Tool{Name: t.Name, Description: t.Description, InputSchema: input, OutputSchema: output, ReadOnly: t.Has(Reads)}
	})
	return t.described
}

// Has reports whether the tool has any of the traits.
func (t *Tool) Has(traits Trait) bool { return t.Traits&traits != 0 }

// Ordered makes the tool's calls wait in the queues that order names. It returns the tool.
func (t *Tool) Ordered(order Order) *Tool {
	t.order = order
	return t
}

// Define makes a tool from a function. The schemas follow from its argument type A and its result type R.
func Define[A, R any](name string, traits Trait, run func(context.Context, *Call, A) (R, error), description string) *Tool {
	input := sync.OnceValue(func() *jsonschema.Schema { return SchemaOf(reflect.TypeFor[A]()) })
	defaults := sync.OnceValue(func() A { return defaultsOf[A](input()) })
	results := []Result{ResultOf[R]("")}
	if _, answersEarly := any(new(A)).(interface{ AnswersEarly() }); answersEarly {
		results = append(results, Unfinished)
	}
	return &Tool{
		Name: name, Description: description, Traits: traits, Input: input, Results: results,
		secrets: sync.OnceValue(func() []string { return wire.SecretFields(reflect.TypeFor[A]()) }),
		decode: func(checked []byte) (any, error) {
			args := defaults()
			err := json.Unmarshal(checked, &args)
			return args, err
		},
		run: func(ctx context.Context, c *Call, args any) (any, error) { return run(ctx, c, args.(A)) },
	}
}

func defaultsOf[A any](schema *jsonschema.Schema) (args A) {
	values := map[string]json.RawMessage{}
	for name, property := range schema.Properties {
		if property.Default != nil {
			values[name] = property.Default
		}
	}
	encoded, _ := json.Marshal(values) // the defaults come from fixed tags
	_ = json.Unmarshal(encoded, &args)
	return args
}
