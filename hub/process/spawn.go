package process

import (
	"os"
	"regexp"

	"sandhub/hub/sandbox"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
)

// outlivesTerminal matches a command that starts something to outlive it. When a terminal's first process
// exits, Linux sends SIGHUP to its group, usually before a final "nohup … &" has begun to ignore that.
var outlivesTerminal = regexp.MustCompile(`(?s)\b(nohup|setsid)\b.*&|&.*\bdisown\b`)

// pipes are the standard streams of a command that is about to start.
type pipes struct {
	// stdin and outputs are the hub's ends. stdin is nil if the command gets no input.
	stdin   *os.File
	outputs []*os.File
	// commandEnds are the command's descriptors, in order.
	commandEnds []*os.File
}

func (p *pipes) open(instance *sandbox.Instance, command Command) error {
	if command.takesInput() {
		hubEnd, commandEnd, err := instance.InputPipe()
		if err != nil {
			return err
		}
		p.stdin = hubEnd
		p.commandEnds = append(p.commandEnds, commandEnd)
	}
	for range 2 {
		hubEnd, commandEnd, err := instance.OutputPipe()
		if err != nil {
			return err
		}
		p.outputs = append(p.outputs, hubEnd)
		p.commandEnds = append(p.commandEnds, commandEnd)
		if command.Merge {
			p.commandEnds = append(p.commandEnds, commandEnd)
			break
		}
	}
	return nil
}

// spawn starts the command, and returns the files that its stdout and stderr come from. Table.serve must follow.
func (p *Process) spawn(place Place, command Command) (outputs []*os.File, err error) {
	request := supervisor.Command{
		Argv: command.Argv, Dir: command.Dir, Anywhere: command.Anywhere, Env: place.Env.of(command), Cols: command.Cols, Rows: command.Rows, Limits: place.Rlimits,
	}
	var streams pipes
	defer func() {
		closeAll(streams.commandEnds...)
		if err != nil {
			closeAll(append(streams.outputs, streams.stdin)...)
		}
	}()
	if !command.HasTerminal() {
		request.NoInput = !command.takesInput()
		if err := streams.open(place.Instance, command); err != nil {
			return nil, err
		}
	}
	if command.Argv == nil {
		request.Argv = []string{place.Instance.Bash, "-c", "--", command.Script, "bash"}
	}
	if command.Argv == nil && command.Profile { // bash -l would also read /etc/profile, which replaces PATH
		request.Env["SANDHUB_BASH_ENV"] = request.Env["BASH_ENV"]
		request.Env["BASH_ENV"] = sandbox.ProfileReader(place.Instance.View)
	}
	if len(command.Script) > maxArgument { // bash reads such a script from descriptor 3
		script, err := sandbox.MemoryFile("script", []byte(command.Script))
		if err != nil {
			return nil, err
		}
		streams.commandEnds = append(streams.commandEnds, script)
		request.Argv[3] = `[ "$0" = bash ] || { . /dev/fd/3; exit; }; eval "exec 3<&-; $(</dev/fd/3)"`
	}
	if command.HasTerminal() && outlivesTerminal.MatchString(command.Line()) {
		const ignoringHangup = `trap '' HUP; [ "$0" != bash ] || exec -- "$@"; [ "$1" != bash ] || { shift; exec sh "$@"; }; exec "$@"`
		request.Argv = append([]string{place.Instance.Bash, "-c", "--", ignoringHangup, "bash"}, request.Argv...)
	}
	p.child, err = spawnChild(place.Instance, request, streams.commandEnds...)
	if err != nil {
		return nil, err
	}
	if terminal := p.child.Terminal; terminal != nil {
		streams.stdin = terminal
		streams.outputs = []*os.File{terminal}
		p.screen = stream.NewScreen(p.Logs[0], p.Logs[0].End(), command.Cols, command.Rows)
	}
	if streams.stdin != nil {
		p.input = newInput(streams.stdin, command)
	}
	return streams.outputs, nil
}
