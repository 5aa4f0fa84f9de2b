package client_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sandhub/server/client"
	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

// outcome is what a library made of one command.
type outcome struct{ Result, Streamed, Error string }

type runner func(script string) outcome

func goRunner(t *testing.T, url string) runner {
	c, err := client.Dial(t.Context(), client.Config{URL: url, Token: hubtest.Token})
	check(t, err)
	t.Cleanup(func() { c.Close() })
	return func(script string) outcome {
		var streamed strings.Builder
		if _, err := client.Exec.Stream(t.Context(), c, wire.Exec{Cmd: wire.Cmd{Script: script}}).Copy(&streamed, io.Discard); err != nil {
			return outcome{Streamed: streamed.String(), Error: string(wire.ErrorOf(err).Code)}
		}
		return outcome{Result: streamed.String(), Streamed: streamed.String()}
	}
}

func programRunner(t *testing.T, url string, argv ...string) runner {
	command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	command.Env = program(t, url, argv...).Env
	in, send := pipe(t)
	answers, out := pipe(t)
	command.Stdin, command.Stdout, command.Stderr = in, out, os.Stderr
	check(t, command.Start())
	out.Close()
	t.Cleanup(func() { _ = command.Wait() })
	lines := bufio.NewReader(answers)
	next := func() (got outcome) {
		if line, _ := lines.ReadBytes('\n'); json.Unmarshal(line, &got) != nil {
			got.Error = "the end of " + argv[1]
		}
		return got
	}
	equal(t, next(), outcome{})
	return func(script string) outcome {
		fmt.Fprintln(send, script)
		return next()
	}
}

// The libraries run commands while their connections are cut, and their hub is stopped and killed.
func TestAStormOfFaults(t *testing.T) {
	length, source := hubtest.Storm(t)
	random := source(0)
	binary, data := hubtest.Build(t), filepath.Join(hubtest.Dir(t), "data")
	hub := hubtest.Serve(t, binary, data)
	p := newProxy(t, hub.URL)
	runners := map[string]runner{
		"Go":         goRunner(t, p.url),
		"Python":     programRunner(t, p.url, pythons(t)[0], "python/tests/storm.py"),
		"TypeScript": programRunner(t, p.url, node(t), "typescript/test/storm.mjs"),
	}
	ctx, calm := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	var acknowledged sync.Map
	var failures atomic.Int64
	for library, run := range runners {
		workers.Go(func() {
			for n, succeeded := 0, false; (ctx.Err() == nil || !succeeded) && !t.Failed(); n++ {
				name := fmt.Sprint(library, n)
				want := name + "\né\n"
				began := time.Now()
				got := run(fmt.Sprintf("echo %s | tee -a ledger; sleep 0.01; echo é", name))
				// On a slow machine, the storm can spoil every attempt for as long as a library keeps trying.
				gaveUp := got.Error == "unreachable" && time.Since(began) >= 30*time.Second
				switch {
				case got == outcome{Result: want, Streamed: want}:
					acknowledged.Store(name, true)
					succeeded = true
				case (got.Error == "unavailable" || gaveUp) && strings.HasPrefix(want, got.Streamed):
					failures.Add(1)
				default:
					t.Errorf("%s gave %+v after %v", name, got, time.Since(began))
				}
			}
		})
	}
	for began := time.Now(); time.Since(began) < length && !t.Failed(); {
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		switch fault := random.IntN(8); fault {
		case 0, 1:
			hub.Stop([]os.Signal{syscall.SIGKILL, syscall.SIGTERM}[fault])
			hub = hubtest.Serve(t, binary, data)
			p.target.Store(&hub.URL)
		case 2, 3:
			hubtest.Request(t, "POST", hub.URL+"/v1/tools/workspace_stop", nil)
		default:
			p.cut()
		}
	}
	calm()
	workers.Wait()

	ledger := hubtest.Request(t, "GET", hub.URL+"/v1/workspaces/default/files/ledger", nil).Body
	runs := map[any]int{}
	for name := range strings.FieldsSeq(ledger) {
		if runs[name]++; runs[name] == 2 {
			t.Errorf("%s ran twice", name)
		}
	}
	for name := range acknowledged.Range {
		equal(t, runs[name], 1)
	}
	t.Logf("%d commands ran, and %d calls failed", len(runs), failures.Load())
}
