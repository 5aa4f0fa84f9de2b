package sandbox

import (
	"bytes"

	"sandhub/hub/stream"
)

const (
	// repeatWindow is how much of a stream's end is searched, so that a notice is not repeated.
	repeatWindow = 8 << 10
	// advisedOutput is how much of a stream's end is searched for a failure that the hub can explain.
	advisedOutput = 4 << 10
)

// stderr is where a family of processes gets the hub's notices.
type stderr struct {
	pipe     *stream.Pipe
	terminal bool
}

// SetStderr records the stderr of the family with a mark. The caller must call ForgetStderr when the family ends.
func (i *Instance) SetStderr(mark uint64, pipe *stream.Pipe, terminal bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.stderrs[mark] = stderr{pipe, terminal}
}

// ForgetStderr ends a SetStderr.
func (i *Instance) ForgetStderr(mark uint64) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.stderrs, mark)
}

func (i *Instance) stderrOf(mark uint64) (stderr, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	to, running := i.stderrs[mark]
	return to, running
}

// Notify adds a line to the stderr of a running family, unless that has just had the same line.
func (i *Instance) Notify(mark uint64, line string) {
	to, running := i.stderrOf(mark)
	if !running && mark != 0 {
		i.starting.Lock()
		to, running = i.stderrOf(mark)
		i.starting.Unlock()
	}
	if !running {
		return
	}
	if to.terminal {
		line += "\r"
	}
	to.pipe.Drain()
	log := to.pipe.Log()
	if !bytes.Contains(tail(log, repeatWindow), []byte(line)) {
		_, _ = log.Write([]byte(line + "\n"))
	}
}

// Advises reports whether Advise can have anything to say.
func (i *Instance) Advises() bool { return i.advise != nil }

// Advise notifies a command that has ended, if its output or its error message shows a failure that the hub can explain.
func (i *Instance) Advise(mark uint64, logs stream.Pair, message string) {
	if !i.Advises() {
		return
	}
	output := message
	for _, log := range logs {
		output += "\n" + string(tail(log, advisedOutput))
	}
	if line := i.advise(output); line != "" {
		i.Notify(mark, line)
	}
}

func tail(log *stream.Log, size int) []byte {
	return log.Read(nil, max(0, log.End()-int64(size)), size).Data
}
