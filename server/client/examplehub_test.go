package client_test

import (
	"context"
	"log"
	"slices"
	"testing"

	"sandhub/server/client"
	"sandhub/server/hubtest"
)

// exampleRun gives hubtest the little that it needs of a test, since an example has none.
type exampleRun struct {
	testing.TB
	cleanups []func()
}

func (*exampleRun) Helper()             {}
func (*exampleRun) Failed() bool        { return false }
func (*exampleRun) Fatal(args ...any)   { log.Panic(args...) }
func (*exampleRun) Error(args ...any)   { log.Panic(args...) }
func (e *exampleRun) Cleanup(do func()) { e.cleanups = append(e.cleanups, do) }

func startHub() (url, token string, stop func()) {
	run := &exampleRun{}
	return hubtest.Start(run, hubtest.Options{Direct: true}).URL, hubtest.Token, func() {
		for _, do := range slices.Backward(run.cleanups) {
			do()
		}
	}
}

func connect() (_ *client.Client, stop func()) {
	url, token, stopHub := startHub()
	hub, err := client.Dial(context.Background(), client.Config{URL: url, Token: token})
	if err != nil {
		log.Panic(err)
	}
	return hub, func() { hub.Close(); stopHub() }
}
