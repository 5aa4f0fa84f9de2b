package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type runCommand struct {
	Code     string        `arg:"" optional:"" help:"The cell. Without it, standard input is the cell, or on a terminal, a prompt opens."`
	Language string        `short:"l" env:"-" help:"python, javascript, bash, or a Jupyter kernel's name. By default the kernel's own, or python."`
	Kernel   string        `short:"k" env:"-" help:"The kernel's name. By default, the language's."`
	Timeout  time.Duration `env:"-" default:"10m" help:"Interrupt a cell after this long; at most 10m."`
	Atomic   bool          `env:"-" help:"Python: undo a cell's changes to memory unless it succeeds."`
	Images   string        `env:"-" type:"existingdir" placeholder:"DIR" help:"Save plots in this local directory."`
	jsonFlag
	workspaceFlags
}

// Validate is called by kong.
func (c *runCommand) Validate() error {
	if c.Timeout <= 0 || c.Timeout > maxJobTimeout {
		return errors.New(`--timeout must be above 0 and at most 10m; run longer work with "sandhub exec --timeout 0"`)
	}
	return nil
}

// Run is called by kong.
func (c *runCommand) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	catchSIGPIPE()
	return asHubFailure(c.within(ctx, func(ctx context.Context, hub *client.Client) error {
		if c.Code != "" {
			return c.cell(ctx, hub, c.Code, true)
		}
		if isTerminal(os.Stdin) {
			return c.prompt(ctx, hub)
		}
		code, err := io.ReadAll(io.LimitReader(input{ctx}, wire.MaxMessage))
		if err != nil {
			return err
		}
		return c.cell(ctx, hub, string(code), false)
	}))
}

func (c *runCommand) kernel() wire.KernelRef {
	return wire.KernelRef{Kernel: cmp.Or(c.Kernel, c.Language, "python")}
}

// cell runs code. If the cell ran, the error is of type exit. allowInput lets input() read standard input.
func (c *runCommand) cell(ctx context.Context, hub *client.Client, code string, allowInput bool) error {
	if !utf8.ValidString(code) {
		return errors.New("the code is not UTF-8; convert it, as with iconv")
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, syscall.SIGINT)
	defer signal.Stop(interrupts)
	interrupt := func() { _, _ = client.KernelInterrupt.Call(ctx, hub, c.kernel()) } // the cell may have ended
	tasks.Go(func() {
		for _, react := range []func(){func() { tasks.Go(interrupt) }, func() { cancel(exit{code: exitInterrupted}) }} {
			select {
			case <-interrupts:
				react()
			case <-ctx.Done():
			}
		}
	})

	args := wire.KernelRun{Code: code, Language: c.Language, Kernel: c.Kernel, TimeoutMS: millis(c.Timeout), Atomic: c.Atomic, AllowInput: allowInput && !c.JSON}
	if c.JSON {
		cell, err := client.KernelRun.Call(ctx, hub, args)
		if err != nil {
			return err
		}
		return cmp.Or(printJSON(cell), error(exit{code: exitOf(cell).code}))
	}
	stream := client.KernelRun.Stream(ctx, hub, args)
	for event := range stream.Events() {
		var err error
		switch event := event.(type) {
		case wire.Output:
			err = printOutput(event)
		case wire.Gap:
			warnOfGap(event.Stream, event.To-event.From)
		case wire.Display:
			err = c.display(event)
		case wire.InputRequest:
			tasks.Go(func() {
				if line, err := readAnswer(ctx, event); err == nil {
					_, _ = client.KernelInput.Call(ctx, hub, wire.KernelInput{KernelRef: c.kernel(), Text: line}) // the cell may have ended
				} else if errors.Is(err, io.EOF) {
					warn("the cell asks for a line, but the input has ended")
					interrupt()
				}
			})
		}
		if err != nil {
			return err
		}
	}
	cell, err := stream.Result()
	if err != nil {
		return err
	}
	return report(cell)
}

func readAnswer(ctx context.Context, request wire.InputRequest) (string, error) {
	if before, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS); err == nil && request.Password {
		silent := *before
		silent.Lflag = silent.Lflag&^unix.ECHO | unix.ECHONL
		if err := unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, &silent); err != nil {
			return "", err
		}
		defer unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, before) //nolint:errcheck // only a terminal that is gone fails it
	}
	fmt.Fprint(os.Stderr, request.Prompt)
	return input{ctx}.readLine()
}

// display saves an image under a generated name, and prints an output that is only text.
func (c *runCommand) display(display wire.Display) error {
	var encoded string
	if json.Unmarshal(display.Data["image/png"], &encoded) != nil {
		if text := display.Text(); text != "" && len(display.Data) == 1 {
			_, err := fmt.Println(text)
			return err
		}
		warn("rich output (%.200s); --json gives it", strings.Join(slices.Sorted(maps.Keys(display.Data)), ", "))
		return nil
	}
	if c.Images == "" {
		warn("the cell made an image; --images DIR saves it")
		return nil
	}
	image, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		warn("the cell made an image that is not base64")
		return nil //nolint:nilerr // the cell goes on
	}
	for n := 1; ; n++ {
		file, err := os.OpenFile(filepath.Join(c.Images, fmt.Sprintf("plot-%d.png", n)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, os.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		_, err = file.Write(image)
		if err = cmp.Or(err, file.Close()); err == nil {
			warn("saved %s", file.Name())
		}
		return err
	}
}

func report(cell wire.Cell) error {
	if cell.Restarted {
		warn("%s", cell.RestartNote())
	}
	if cell.Value != nil {
		if err := printOutput(wire.Output{Data: []byte(*cell.Value + "\n")}); err != nil {
			return err
		}
	}
	if cell.Error != nil && cell.ExitCode == nil {
		fmt.Fprintln(os.Stderr, strings.TrimSuffix(cmp.Or(cell.Error.Traceback, cell.Error.Name+": "+cell.Error.Message), "\n"))
	}
	if cell.RolledBack {
		warn("the kernel's memory is as it was before this cell")
	}
	return exitOf(cell)
}

func exitOf(cell wire.Cell) exit {
	code := 1
	if cell.ExitCode != nil && *cell.ExitCode > 0 {
		code = *cell.ExitCode
	}
	switch {
	case cell.Status == "ok":
		return exit{}
	case cell.Status == "timeout":
		return exit{exitTimeout, errors.New("the cell was interrupted at its time limit; see --timeout")}
	case cell.Status == "interrupted":
		return exit{code: exitInterrupted}
	case cell.Status == "died" && cell.OOM:
		return exit{code, errors.New("the kernel was killed for lack of memory; the next cell starts a new one")}
	case cell.Status == "died":
		return exit{code, errors.New("the kernel died; the next cell starts a new one")}
	}
	return exit{code: code}
}
