package call

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sandhub/hub"
	"sandhub/hub/auth"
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
	own := Define("own", Passive, func(context.Context, *Call, wire.ProcessRef) (int, error) { return run(), nil }, "")
	own.Ordered(func(arguments Fields, _ string) []string { return []string{arguments.Text("id")} })
	router := NewRouter(Config{Hub: h, Log: log, Tools: []*Tool{own}, Observe: func(string, string, time.Duration) {}})
	t.Cleanup(router.Close)
	caller := router.Caller(auth.Admin, wire.Target{})
	return func(key string) wire.Answer {
		// Calls with one key share a queue, so a call that kept its turn would hold up the next.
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
