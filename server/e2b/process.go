package e2b

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"connectrpc.com/connect"

	"sandhub/session/wire"
)

// maxTimeoutMS is the longest timeout_ms of a job.
const maxTimeoutMS = 600_000

type processConfig struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

type terminal struct {
	Size struct {
		Cols int `json:"cols"`
		Rows int `json:"rows"`
	} `json:"size"`
}

type startRequest struct {
	Process processConfig `json:"process"`
	Pty     *terminal     `json:"pty"`
	Tag     string        `json:"tag"`
	Stdin   *bool         `json:"stdin"`
}

// selector names a command.
type selector struct {
	Process struct {
		PID int    `json:"pid"`
		Tag string `json:"tag"`
	} `json:"process"`
}

type processInfo struct {
	Config processConfig `json:"config"`
	PID    int           `json:"pid"`
	Tag    string        `json:"tag,omitempty"`
}

type processList struct {
	Processes []processInfo `json:"processes,omitempty"`
}

func (a *Adapter) addProcessService() {
	const service = "/process.Process/"
	addStream(a, service+"Start", a.startProcess)
	addStream(a, service+"Connect", connectToProcess)
	addUnary(a, service+"List", listProcesses)
	addUnary(a, service+"SendInput", sendInput)
	addUnary(a, service+"CloseStdin", closeStdin)
	addUnary(a, service+"SendSignal", sendSignal)
	addUnary(a, service+"Update", resize)
}

// execOf returns the job for a request. The SDKs ask for login shells, whose /etc/profile would replace the sandbox's PATH.
func (a *Adapter) execOf(request startRequest) wire.Exec {
	config := request.Process
	args := wire.Exec{
		Env: config.Envs, StdinOpen: request.Pty != nil || !isFalse(request.Stdin), Profile: a.Router.Policy.Unchecked("a profile") == nil,
		Announce: true, WaitForOutput: true, OutputOptions: wire.OutputOptions{Stream: true},
	}
	isBash := config.Cmd == "/bin/bash"
	switch {
	case isBash && len(config.Args) == 3 && slices.Equal(config.Args[:2], []string{"-l", "-c"}):
		args.Cmd.Script = config.Args[2]
	case isBash && slices.Equal(config.Args, []string{"-i", "-l"}):
		args.Cmd.Script = `exec "$0" -i`
	default:
		args.Cmd.Argv = append([]string{config.Cmd}, config.Args...)
	}
	if config.Cwd != "" {
		args.Cwd = toolPath(config.Cwd)
		args.Anywhere = true
	}
	if request.Pty != nil {
		args.Pty = true
		args.Cols = request.Pty.Size.Cols
		args.Rows = request.Pty.Size.Rows
	}
	return args
}

// startProcess starts a command that outlives the request, but not the request's deadline.
func (a *Adapter) startProcess(ctx context.Context, box *sandbox, request startRequest, send func(*processMessage) error) error {
	args := a.execOf(request)
	deadline, hasDeadline := ctx.Deadline()
	life, end := context.WithCancel(box.life)
	switch left := time.Until(deadline).Milliseconds(); {
	case !hasDeadline:
		args.Untimed = true
	case left <= maxTimeoutMS:
		args.TimeoutMS = max(1, left)
	default:
		args.Untimed = true
		end()
		life, end = context.WithDeadline(box.life, deadline)
	}
	c := newCommand(request)
	output, leave := c.join()
	defer leave()
	a.tasks.Go(func() {
		defer end()
		c.run(life, box, args, func() { a.keepPaused(box) })
	})
	return c.follow(ctx, output, send)
}

func connectToProcess(ctx context.Context, box *sandbox, request selector, send func(*processMessage) error) error {
	c, err := box.findCommand(request)
	if err != nil {
		return err
	}
	output, leave := c.join()
	defer leave()
	return c.follow(ctx, output, send)
}

func listProcesses(_ context.Context, box *sandbox, _ empty) (list processList, _ error) {
	box.mu.Lock()
	defer box.mu.Unlock()
	for _, c := range box.commands {
		list.Processes = append(list.Processes, c.processInfo)
	}
	return list, nil
}

type inputRequest struct {
	selector
	Input struct {
		Stdin []byte `json:"stdin"`
		Pty   []byte `json:"pty"`
	} `json:"input"`
}

func sendInput(ctx context.Context, box *sandbox, request inputRequest) (empty, error) {
	c, err := box.findCommand(request.selector)
	if err == nil {
		data := base64.StdEncoding.EncodeToString(append(request.Input.Stdin, request.Input.Pty...))
		_, err = ask[wire.Written](ctx, box.caller(), "process_write", wire.ProcessWrite{ProcessRef: c.job, Data: data, Encoding: "base64"})
	}
	return empty{}, err
}

func closeStdin(ctx context.Context, box *sandbox, request selector) (empty, error) {
	c, err := box.findCommand(request)
	if err == nil {
		_, err = do[wire.None](ctx, box.caller(), "process_close_stdin", c.job)
	}
	return empty{}, err
}

type signalRequest struct {
	selector
	// Signal is a name or a number.
	Signal json.RawMessage `json:"signal"`
}

func sendSignal(ctx context.Context, box *sandbox, request signalRequest) (empty, error) {
	signal := map[string]string{`"SIGNAL_SIGKILL"`: "KILL", "9": "KILL", `"SIGNAL_SIGTERM"`: "TERM", "15": "TERM"}[string(request.Signal)]
	if signal == "" {
		return empty{}, connect.NewError(connect.CodeInvalidArgument, errors.New("the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL; send others with the command kill"))
	}
	c, err := box.findCommand(request.selector)
	if err != nil {
		return empty{}, err
	}
	_, err = do[wire.State](ctx, box.caller(), "process_kill", wire.ProcessKill{ProcessRef: c.job, Signal: signal})
	if err == nil && signal == "KILL" { // so that the next request finds it gone
		select {
		case <-c.ended:
		case <-time.After(time.Second): // a client has not read all its output
		}
	}
	return empty{}, err
}

type resizeRequest struct {
	selector
	Pty terminal `json:"pty"`
}

func resize(ctx context.Context, box *sandbox, request resizeRequest) (empty, error) {
	c, err := box.findCommand(request.selector)
	if err == nil {
		_, err = ask[wire.None](ctx, box.caller(), "process_resize", wire.ProcessResize{ProcessRef: c.job, Cols: request.Pty.Size.Cols, Rows: request.Pty.Size.Rows})
	}
	return empty{}, err
}
