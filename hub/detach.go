package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"sandhub/hub/store"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

const (
	maxRestarts = 3
	// offsetLease is how far a stream may grow before its first write to the database. Each later
	// lease doubles, and after a crash the stream goes on from the lease, so offsets never go back.
	offsetLease = 1 << 20
)

var errWaiting = wire.Unavailable.Errorf("a stop ended the process, and it starts again at the next call from a token that is not read-only")

// Detach starts a process that belongs to the workspace, and returns once it is on record.
func (t *Tree) Detach(ctx context.Context, command Command) (*Process, error) {
	if err := command.check(); err != nil {
		return nil, err
	}
	if _, err := t.running(ctx); err != nil {
		return nil, err
	}
	w := t.workspace
	// The gate keeps a wake from finding the record of a process that is not yet in the table.
	if err := w.enterGate(ctx); err != nil {
		return nil, err
	}
	defer w.gate.leave()
	encoded, _ := json.Marshal(command) // it holds only strings and numbers
	return t.launch(store.Process{Workspace: w.ID, Tree: t.Name, Command: string(encoded)}, command)
}

// launch starts a run of a detached process, after the output in its row. It needs the gate.
func (t *Tree) launch(row store.Process, command Command) (_ *Process, err error) {
	w := t.workspace
	s, err := t.start()
	if err != nil {
		return nil, err
	}
	if err := s.hold(); err != nil {
		return nil, err
	}
	defer s.tasks.Done()
	if err := w.processes.reserve(); err != nil {
		return nil, err
	}
	p := newProcess(s, command, w.hub.logsOf(row))
	defer func() {
		if err != nil {
			w.processes.unreserve()
			p.Logs[0].Free()
			p.Logs[1].Free()
		}
	}()
	p.RunFrom = row.Ends
	p.Restarts = row.Restarts
	outputs, err := p.spawn(command)
	if err != nil {
		return nil, err
	}
	row.StartedAt = p.StartedAt.UnixNano()
	row.Output = [2][]byte{}
	row.Ends = [2]int64{row.Ends[0] + offsetLease, row.Ends[1] + offsetLease}
	if err := w.hub.store.SaveProcess(&row); err != nil {
		p.child.Signal(sigkill, supervisor.Family)
		closeAll(append(outputs, p.child.Slave)...)
		if p.input != nil {
			p.input.file.Close()
		}
		return nil, err
	}
	p.number = row.Number
	p.ID = processID(row.Number)
	p.Release()
	p.announce("started")
	p.run(context.Background(), outputs, [2]func(int64){p.leaser(0, row.Ends[0]), p.leaser(1, row.Ends[1])})
	return p, nil
}

func processID(number int) string { return "p" + strconv.Itoa(number) }

func (h *Hub) logsOf(row store.Process) (logs stream.Pair) {
	for i, kept := range row.Output {
		logs[i] = h.budget.NewLog(row.Ends[i] - int64(len(kept)))
		logs[i].KeepHead(0)
		_, _ = logs[i].Write(kept)
	}
	return logs
}

func (p *Process) leaser(stream int, lease int64) func(end int64) {
	w := p.Tree.workspace
	return func(end int64) {
		if end > lease {
			lease = end + max(offsetLease, end-p.RunFrom[stream])
			w.hub.warn("reserving offsets", w.hub.store.LeaseOffset(w.ID, p.number, stream, lease))
		}
	}
}

// recordEnd decides whether the process has ended for good, which leaves p.err nil.
func (p *Process) recordEnd() {
	if p.err != nil {
		p.exit.Code = 128 + int(sigkill)
		p.exit.Signal = sigkill
	} else if p.suspended.Load() {
		p.err = p.site.explain(supervisor.ErrGone)
	}
	if p.killed.Load() || !p.Command.Restart || p.Restarts >= maxRestarts {
		p.err = nil
	}
	if p.err != nil {
		p.announce("suspended")
		return
	}
	p.save(false)
	p.announce("ended")
}

// save records a process whose run is over.
func (p *Process) save(withOutput bool) {
	w := p.Tree.workspace
	row := store.Process{Workspace: w.ID, Number: p.number}
	if p.err == nil {
		exit, _ := json.Marshal(p.exit)
		row.EndedAt = p.endedAt.UnixNano()
		row.Exit = string(exit)
	}
	for i, log := range p.Logs {
		row.Ends[i] = log.End()
		if withOutput {
			row.Output[i] = log.Read(nil, 0, stream.Keep).Data
		}
	}
	w.hub.warn("recording a process", w.hub.store.EndRun(row))
}

// shelveProcesses moves the detached processes of one tree, or with nil of all, from memory to the
// database. It needs the gate, and none of them may be running.
func (w *Workspace) shelveProcesses(only *Tree) {
	var shelved []*Process
	for _, p := range w.Processes() {
		if only == nil || p.Tree == only {
			if !p.waiting { // its record is as it was
				p.save(true)
			}
			shelved = append(shelved, p)
		}
	}
	w.processes.remove(shelved)
	for _, p := range shelved {
		if p.err != nil {
			p.letGo()
		}
	}
}

// resumeProcesses brings back what is on record but not in memory. With restart, it starts again
// what a stop or a crash ended; without, those processes wait. It needs the gate.
func (w *Workspace) resumeProcesses(restart bool) error {
	numbers, err := w.hub.store.ProcessNumbers(w.ID)
	if err != nil {
		return err
	}
	for _, number := range numbers {
		if p, err := w.Process(processID(number)); err == nil {
			if !restart || !p.waiting {
				continue
			}
			w.processes.remove([]*Process{p})
			p.letGo()
		}
		row, err := w.hub.store.Process(w.ID, number)
		if err == nil {
			err = w.resume(row, restart)
		}
		w.hub.warn("resuming "+processID(number), err)
	}
	return nil
}

func (w *Workspace) resume(row store.Process, restart bool) error {
	var command Command
	t, err := w.Tree(row.Tree)
	if err = errors.Join(err, json.Unmarshal([]byte(row.Command), &command)); err != nil {
		return err
	}
	p := &Process{
		ID: processID(row.Number), Tree: t, Command: command.brief(), StartedAt: time.Unix(0, row.StartedAt), Restarts: row.Restarts,
		number: row.Number, done: make(chan struct{}), exit: Exit{Code: 128 + int(sigkill), Signal: sigkill}, endedAt: time.Now(),
	}
	var failure error
	if row.EndedAt != 0 {
		p.exit = Exit{}
		p.endedAt = time.Unix(0, row.EndedAt)
		err = json.Unmarshal([]byte(row.Exit), &p.exit)
	} else if command.Restart && row.Restarts < maxRestarts {
		if !restart {
			w.keepWaiting(p, row)
			return nil
		}
		row.Restarts++
		_, failure = t.launch(row, command)
		if failure == nil {
			return nil
		}
	}
	p.Logs = w.hub.logsOf(row)
	if failure != nil {
		fmt.Fprintf(p.Logs[1], "sandhub: the process could not start again: %v\n", failure)
		p.exit = Exit{Code: 126}
	}
	if row.EndedAt == 0 {
		p.save(true)
	}
	p.Logs[0].Retire()
	p.Logs[1].Retire()
	close(p.done)
	w.processes.restore(p)
	return err
}

// keepWaiting shows a process that is due to start again as a stop left it.
func (w *Workspace) keepWaiting(p *Process, row store.Process) {
	p.waiting = true
	p.err = errWaiting
	p.Logs = w.hub.logsOf(row)
	p.readers.Store(1)
	for _, log := range p.Logs {
		log.Close()
	}
	close(p.done)
	w.processes.add(p)
}

func (p *Process) announce(state string) {
	activity := Activity{Kind: "process", State: state, Call: store.Call{
		Tool: "exec", Tree: p.Tree.Name, Process: p.ID, Summary: Summarize(p.Command.Line()), StartedAt: p.StartedAt.UnixNano(),
	}}
	if state == "ended" {
		activity.ExitCode = &p.exit.Code
		activity.DurationMS = p.exit.Duration.Milliseconds()
	}
	p.Tree.workspace.feed.note(activity)
}
