package client_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"sandhub/server/client"
	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

// A relay is a client's side of the test below. It attaches to p1, and prints an empty line once it is connected. It writes
// each line of its input to p1, and also prints it through a job. At the end, it prints p1's output as JSON.
type relay func(t *testing.T, url string, in io.Reader, out io.Writer) error

type printed struct{ Stdout, Stderr string }

func goRelay(t *testing.T, url string, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c, err := client.Dial(ctx, client.Config{URL: url, Token: hubtest.Token})
	if err != nil {
		return err
	}
	defer c.Close()
	process := wire.ProcessRef{ID: "p1"}
	var stdout, stderr strings.Builder
	attached := make(chan error, 1)
	go func() {
		_, err := client.ProcessAttach.Stream(ctx, c, wire.ProcessAttach{ProcessRef: process}).Copy(&stdout, &stderr)
		attached <- err
	}()
	fmt.Fprintln(out)
	stdin := c.Stdin(ctx, process)
	for lines := bufio.NewScanner(in); lines.Scan(); {
		line := lines.Text() + "\n"
		_, writing := io.WriteString(stdin, line)
		_, err := client.Exec.Stream(ctx, c, wire.Exec{Cmd: wire.Cmd{Script: "tee -a calls"}, Stdin: line}).Copy(out, out)
		if err := errors.Join(writing, err); err != nil {
			return err
		}
	}
	if err := errors.Join(stdin.Close(), <-attached); err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(printed{stdout.String(), stderr.String()})
}

func programRelay(argv ...string) relay {
	return func(t *testing.T, url string, in io.Reader, out io.Writer) error {
		var complaints strings.Builder
		command := program(t, url, argv...)
		command.Stdin = in
		command.Stdout = out
		command.Stderr = &complaints
		if err := command.Run(); err != nil || complaints.Len() > 0 {
			return fmt.Errorf("%w: %s", err, complaints.String())
		}
		return nil
	}
}

func TestAHundredCutsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for name, choose := range map[string]func(*testing.T) relay{
		"Go":         func(*testing.T) relay { return goRelay },
		"Python":     func(t *testing.T) relay { return programRelay(pythons(t)[0], "python/tests/cuts.py") },
		"asyncio":    func(t *testing.T) relay { return programRelay(pythons(t)[0], "python/tests/cuts.py", "async") },
		"TypeScript": func(t *testing.T) relay { return programRelay(node(t), "typescript/test/cuts.mjs") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cutAHundredTimes(t, choose(t))
		})
	}
}

func cutAHundredTimes(t *testing.T, relay relay) {
	h := hubtest.Start(t)
	s := h.Session("")
	s.Detach(`while read -r line; do echo "$line"; echo "$line" >&2; done`)
	p := newProxy(t, h.URL)
	in, send := pipe(t)
	answers, out := pipe(t)
	ended := make(chan error, 1)
	go func() {
		ended <- relay(t, p.url, in, out)
		out.Close()
	}()
	lines := bufio.NewReader(answers)
	next := func() string {
		line, err := lines.ReadString('\n')
		if err != nil {
			t.Fatal(<-ended)
		}
		return line
	}
	next()
	p.within.Store(3000)
	p.cut()
	var want strings.Builder
	for rounds := 0; p.cuts.Load() < 100 || rounds < 100; rounds++ {
		line := fmt.Sprintf("é%d\n", rounds)
		want.WriteString(line)
		fmt.Fprint(send, line)
		equal(t, next(), line)
	}
	send.Close()
	var got printed
	check(t, json.Unmarshal([]byte(next()), &got))
	check(t, <-ended)
	equal(t, got, printed{want.String(), want.String()})
	equal(t, s.Sh("cat calls"), want.String())
}
