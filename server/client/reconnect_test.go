package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sandhub/server/client"
	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

func throughProxy(t *testing.T) (*hubtest.Hub, *proxy, *client.Client) {
	h := hubtest.Start(t)
	p := newProxy(t, h.URL)
	return h, p, dial(t, client.Config{URL: p.url})
}

func TestAJobCutAfterEveryEventGivesEachOnce(t *testing.T) {
	t.Parallel()
	_, p, c := throughProxy(t)
	args := script("head -c 300000 /dev/urandom | tee -a bytes; exit 1")
	args.Retry = &wire.Retry{Attempts: 3}
	stream := client.Exec.Stream(t.Context(), c, args)
	var output []byte
	var attempts []int
	for event := range stream.Events() {
		switch event := event.(type) {
		case wire.Output:
			output = append(output, event.Data...)
		case wire.Retrying:
			attempts = append(attempts, event.Attempt)
		}
		p.cut()
	}
	_, err := stream.Result()
	check(t, err)
	equal(t, fmt.Sprint(attempts), "[2 3]")
	equal(t, string(output), download(t, c, "bytes"))
}

func TestACellCutAtEachPromptAsksOncePerPrompt(t *testing.T) {
	t.Parallel()
	_, p, c := throughProxy(t)
	stream := client.KernelRun.Stream(t.Context(), c, wire.KernelRun{Code: `[input("?") for _ in range(3)]`, AllowInput: true})
	asked := 0
	for event := range stream.Events() {
		if _, ok := event.(wire.InputRequest); ok {
			asked++
			p.cut()
			_, err := client.KernelInput.Call(t.Context(), c, wire.KernelInput{Text: fmt.Sprint(asked)})
			check(t, err)
		}
	}
	cell, err := stream.Result()
	check(t, err)
	equal(t, *cell.Value, "['1', '2', '3']")
}

func TestACancelReachesAJobWhoseConnectionBroke(t *testing.T) {
	t.Parallel()
	h, p, c := throughProxy(t)
	stream := client.Exec.Stream(t.Context(), c, holdLock)
	for range stream.Events() {
		p.cut()
		break
	}
	if _, err := stream.Result(); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	h.Session("").Sh("flock lock true")
}

func TestASilentConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	h, p, c := throughProxy(t)
	c.PingEvery(200 * time.Millisecond)
	stream := client.Exec.Stream(t.Context(), c, script("echo one; until [ -e go ]; do sleep 0.01; done; echo two"))
	var lines []string
	for event := range stream.Events() {
		if lines = append(lines, string(event.(wire.Output).Data)); len(lines) == 1 {
			p.silence()
			h.Session("").Sh("touch go")
		}
	}
	equal(t, strings.Join(lines, ""), "one\ntwo\n")
}

func TestAFeedSaysThatItWasInterrupted(t *testing.T) {
	t.Parallel()
	h, p, c := throughProxy(t)
	s := h.Session("")
	s.Next(s.Send("exec", hubtest.Object{"cmd": "cat", "stdin_open": true}))
	var missed []int
	for event := range client.Events.Stream(t.Context(), c, wire.Target{}).Events() {
		if missed = append(missed, event.(wire.Activity).Missed); len(missed) == 2 {
			break
		}
		p.cut()
	}
	if !slices.Equal(missed, []int{0, 1}) {
		t.Errorf("missed is %v", missed)
	}
}

func TestAClientOutlivesARestartOfTheHub(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	c := dial(t, client.Config{URL: h.URL})
	h.Stop()
	h.Start()
	ran, err := client.Exec.Call(t.Context(), c, script("echo back"))
	check(t, err)
	equal(t, ran.Stdout, "back\n")
}

func TestAnAttachOutlivesARestartOfTheHub(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	c := dial(t, client.Config{URL: h.URL})
	id := h.Session("").Detach("[ -e ran ] && exit 7; touch ran; echo first; sleep 1000").Text("id")
	attach := client.ProcessAttach.Stream(t.Context(), c, wire.ProcessAttach{ProcessRef: wire.ProcessRef{ID: id}})
	restart := sync.OnceFunc(func() {
		h.Stop()
		h.Start()
	})
	for range attach.Events() {
		restart()
	}
	ending, err := attach.Result()
	check(t, err)
	equal(t, ending.ExitCode, 7)
}

func TestACallGivesUpWhenItsPatienceEnds(t *testing.T) {
	t.Parallel()
	p := newProxy(t, hubtest.Start(t).URL)
	c := dial(t, client.Config{URL: p.url, Patience: time.Millisecond})
	p.refusing.Store(true)
	p.cut()
	if _, err := client.Exec.Call(t.Context(), c, script("true")); !errors.Is(err, client.ErrUnreachable) {
		t.Error(err)
	}
}
