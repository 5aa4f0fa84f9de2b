package tool

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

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
	table.byName["own"] = define("own", Passive|feedsProcess, func(context.Context, *Call, wire.None) (int, error) { return run(), nil }, "")
	caller := table.Caller(AdminGrant, wire.Target{})
	return func(key string) wire.Answer {
		return caller.Prepare(wire.Request{Tool: "own", Key: key}).Dispatch(t.Context(), nil)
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

func FuzzArguments(f *testing.F) {
	f.Add(`{"cmd": ["a"], "timeout_ms": 1e3, "env": {"A": null}, "retry": {"attempts": -1e999}}`)
	f.Add(`{"files": [{"path": "a", "edits": [null]}], "calls": [{"tool": "a", "arguments": 1}], "mode": "9"}`)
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
	f.Add([]byte("a: &x [*x, .inf]\n? [b]\n: 1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range []string{"json", "jsonl", "yaml"} {
			if parsed, err := parse(data, format); err == nil && !json.Valid(parsed) {
				t.Fatalf("%q as %s gave %q", data, format, parsed)
			}
		}
	})
}
