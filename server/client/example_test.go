package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"sandhub/server/client"
	"sandhub/session/wire"
)

func Example() {
	url, token, stop := startHub()
	defer stop()

	ctx := context.Background()
	hub, err := client.Dial(ctx, client.Config{URL: url, Token: token})
	if err != nil {
		log.Fatal(err)
	}
	defer hub.Close()

	ran, err := client.Exec.Call(ctx, hub, wire.Exec{Cmd: wire.Cmd{Script: "echo hello; exit 3"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q %d\n", ran.Stdout, ran.ExitCode)
	// Output: "hello\n" 3
}

func ExampleStream_Events() {
	ctx := context.Background()
	hub, stop := connect()
	defer stop()

	stream := client.KernelRun.Stream(ctx, hub, wire.KernelRun{Code: "print('working')\n6 * 7"})
	for event := range stream.Events() {
		if output, ok := event.(wire.Output); ok {
			fmt.Printf("%s", output.Data)
		}
	}
	cell, err := stream.Result()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*cell.Value)
	// Output:
	// working
	// 42
}

func ExampleClient_Stdin() {
	ctx := context.Background()
	hub, stop := connect()
	defer stop()

	started, err := client.Exec.Call(ctx, hub, wire.Exec{Cmd: wire.Cmd{Argv: []string{"sort"}}, Detach: true})
	if err != nil {
		log.Fatal(err)
	}
	process := wire.ProcessRef{ID: started.ID}
	stdin := hub.Stdin(ctx, process)
	fmt.Fprint(stdin, "pear\napple\n")
	stdin.Close()
	if _, err := client.ProcessAttach.Stream(ctx, hub, wire.ProcessAttach{ProcessRef: process}).Copy(os.Stdout, os.Stderr); err != nil {
		log.Fatal(err)
	}
	// Output:
	// apple
	// pear
}
