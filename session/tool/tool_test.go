package tool

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/hub"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// withTool returns a function that calls a tool of the test's own, with a key.
func withTool(t *testing.T, run func() int) func(key string) wire.Answer {
	log := slog.New(slog.DiscardHandler)
	h, err := hub.Open(hub.Config{DataDir: filepath.Join(t.TempDir(), "data"), Sandbox: sandbox.None, NoCgroups: true, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	table := NewTable(h, Config{Log: log, Observe: func(string, string, time.Duration) {}})
	t.Cleanup(table.Close)
	table.byName["own"] = define("own", Passive|feedsProcess, func(context.Context, *Call, wire.ProcessRef) (int, error) { return run(), nil }, "")
	caller := table.Caller(AdminGrant, wire.Target{})
	return func(key string) wire.Answer {
		// Calls with one key feed one target, so a call that kept its turn would hold up the next.
		return caller.Prepare(wire.Request{Tool: "own", Key: key, Arguments: json.RawMessage(`{"id": "` + key + `"}`)}).Dispatch(t.Context(), nil)
	}
}

func TestAPanicIsThatCallsError(t *testing.T) {
	call := withTool(t, func() int { panic("a defect") })
	for _, key := range []string{"", "k", "k", ""} {
		if answer := call(key); answer.Error == nil || answer.Error.Code != wire.Internal {
			t.Fatalf("got %+v", answer)
		}
	}
}

func TestAKeyLastsTenMinutesFromItsEnd(t *testing.T) {
	t.Setenv("PATH", "/usr/bin:/bin")
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		call := withTool(t, func() int {
			time.Sleep(time.Hour)
			runs++
			return runs
		})
		for i, pause := range []time.Duration{0, keyLife - time.Second, 2 * time.Second} {
			time.Sleep(pause)
			if call("k"); runs != 1+i/2 {
				t.Fatalf("it has run %d times after call %d", runs, i+1)
			}
		}
	})
}

func TestAtMost4096KeyedCallsRun(t *testing.T) {
	running, release := make(chan struct{}, maxKeyedCalls+1), make(chan struct{})
	call := withTool(t, func() int {
		running <- struct{}{}
		<-release
		return 0
	})
	var calls sync.WaitGroup
	for i := range maxKeyedCalls {
		calls.Go(func() { call(strconv.Itoa(i)) })
		<-running
	}
	refusal := call("more").Error
	close(release)
	if refusal == nil || refusal.Code != wire.Limit {
		t.Errorf("above the limit: %v", refusal)
	}
	calls.Wait()
	if answer := call("more"); answer.Error != nil {
		t.Errorf("after their end: %v", answer.Error)
	}
}

func TestEachRangeOfTheTableHoldsAtBothEnds(t *testing.T) {
	tried := 0
	try := func(path string, schema *jsonschema.Schema, inside, outside any) {
		tried++
		if _, err := new(arguments).check(path, schema, inside); err != nil {
			t.Errorf("at its limit: %v", err)
		}
		if _, err := new(arguments).check(path, schema, outside); err == nil || !strings.HasPrefix(err.Error(), path) {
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
	for _, family := range Families() {
		for _, tool := range family.Tools {
			walk(tool.Name, tool.Input())
		}
	}
	if tried == 0 {
		t.Error("the table has no ranges")
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"cmd": ["a"], "timeout_ms": 1e3, "env": {"A": null}, "retry": {"attempts": -1e999}}`)
	f.Add(`{"files": [{"path": "a", "edits": [null]}], "calls": [{"tool": "a", "arguments": 1}], "mode": "9"}`)
	f.Add(`{"calls": [{"tool": "a", "arguments": ` + strings.Repeat(`{"a":[`, 400) + strings.Repeat("]}", 400) + "}]}")
	families := Families()
	f.Fuzz(func(t *testing.T, raw string) {
		for _, family := range families {
			for _, tool := range family.Tools {
				a, err := parseArguments([]byte(raw))
				if summarize(a); err == nil {
					_, err = a.decode(tool)
				}
				if err != nil && asError(err).Code != wire.Invalid {
					t.Fatalf("%s %s: %v", tool.Name, raw, err)
				}
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("{\"a\": [1e999]}\n\n2\n"))
	f.Add([]byte(strings.Repeat("[", 20_000)))
	f.Add([]byte(strings.Repeat("0\n", 20_000)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if parsed, err := parseLines(t.Context(), data); err == nil && !json.Valid(parsed) {
			t.Fatalf("%q gave %q", data, parsed)
		}
	})
}

// A path that is not declared would get past the policy.
func TestToolsDeclareTheirPaths(t *testing.T) {
	for tool, arguments := range map[string]string{
		"read": `{"paths": ["P"]}`, "write": `{"path": "P", "content": ""}`, "edit": `{"files": [{"path": "P", "edits": [{"old": "a", "new": "b"}]}]}`,
		"grep": `{"pattern": "a", "path": "P"}`, "list": `{"path": "P"}`, "watch": `{"path": "P"}`, "remove": `{"path": "P"}`, "move": `{"from": "P", "to": "P"}`,
		"exec": `{"cmd": "a", "cwd": "P"}`, "execute": `{"filename": "P"}`, "container_build": `{"tag": "a", "context": "P", "dockerfile": "P"}`,
	} {
		var paths []string
		for _, family := range Families() {
			if i := slices.IndexFunc(family.Tools, func(t *Tool) bool { return t.Name == tool }); i >= 0 {
				args, _ := family.Tools[i].decode([]byte(arguments))
				paths = wire.Paths(args)
			}
		}
		if strings.Join(paths, "") != strings.Repeat("P", strings.Count(arguments, "P")) {
			t.Errorf("%s names the paths %q", tool, paths)
		}
	}
}
