package process

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"syscall"
	"time"

	"sandhub/hub/events"
	"sandhub/hub/sandbox"
	"sandhub/hub/store"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

const (
	maxRestarts = 3
	// recordedOutput is how much of the end of each stream the record of a detached process has.
	recordedOutput = 128 << 10
	// offsetLease is how far a stream may grow before its offset is written to the database. Each later
	// lease doubles. After a crash the stream continues from the lease, so offsets never go back.
	offsetLease = 1 << 20
)

// Detach starts a process that belongs to the workspace, and returns once it is in the database.
// It must not run at the same time as Persist or Resume, or while the instance is paused.
func (t *Table) Detach(place Place, command Command) (*Process, error) {
	if err := command.Check(); err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(command) // it holds only strings and numbers
	return t.launch(place, store.Process{Workspace: t.config.Workspace, Tree: place.Tree, Command: string(encoded)}, command)
}

// launch starts a run of a detached process. Its output follows that in the row.
func (t *Table) launch(place Place, row store.Process, command Command) (_ *Process, err error) {
	if err := place.Instance.Acquire(); err != nil {
		return nil, err
	}
	defer place.Instance.Release()
	if err := t.reserve(); err != nil {
		return nil, err
	}
	p := newProcess(place, command, t.logsOf(row))
	p.Restarts = row.Restarts
	if p.Restarts > 0 {
		p.noteRestart()
	}
	p.RunFrom = [2]int64{p.Logs[0].End(), p.Logs[1].End()}
	defer func() {
		if err != nil {
			t.unreserve()
			p.Logs[0].Free()
			p.Logs[1].Free()
		}
	}()
	if err := place.Instance.BeginStart(context.Background()); err != nil {
		return nil, err
	}
	defer place.Instance.EndStart()
	outputs, err := p.spawn(place, command)
	if err != nil {
		return nil, err
	}
	row.StartedAt = p.StartedAt.UnixNano()
	row.Output = [2][]byte{}
	row.Ends = [2]int64{p.RunFrom[0] + offsetLease, p.RunFrom[1] + offsetLease}
	if err := t.config.Store.SaveProcess(&row); err != nil {
		p.child.Signal(syscall.SIGKILL, supervisor.Family)
		closeAll(append(outputs, p.child.Slave)...)
		if p.input != nil {
			p.input.file.Close()
		}
		return nil, err
	}
	p.number = row.Number
	p.ID = detachedID(row.Number)
	p.Release()
	t.publish(p, "started")
	t.serve(context.Background(), p, outputs, [2]func(int64){t.leaseRenewer(p, 0, row.Ends[0]), t.leaseRenewer(p, 1, row.Ends[1])})
	if command.KeepAwake {
		release := t.config.KeepAwake()
		place.Instance.Go(func() {
			<-p.done
			release()
		})
	}
	return p, nil
}

// noteRestart says on the process's stderr, wherever that goes, that a new run follows.
func (p *Process) noteRestart() {
	log := p.Logs[1]
	if p.Command.Merge || p.Command.HasTerminal() {
		log = p.Logs[0]
	}
	newline := "\n"
	if p.Command.HasTerminal() {
		newline = "\r\n"
	}
	if last := log.Read(nil, max(0, log.End()-1), 1).Data; len(last) > 0 && last[0] != '\n' {
		fmt.Fprint(log, newline)
	}
	fmt.Fprintf(log, "sandhub: a stop ended this process, and it starts again from its beginning (restart %d of at most %d)%s", p.Restarts, maxRestarts, newline)
}

func detachedID(number int) string { return "p" + strconv.Itoa(number) }

// leaseRenewer returns a function that extends a stream's lease before the stream passes it.
func (t *Table) leaseRenewer(p *Process, stream int, lease int64) func(end int64) {
	return func(end int64) {
		if end > lease {
			lease = end + max(offsetLease, end-p.RunFrom[stream])
			t.warn("reserving offsets", t.config.Store.LeaseOffset(t.config.Workspace, p.number, stream, lease))
		}
	}
}

// Suspend ends the detached processes of an instance that is stopping. They get TERM, and two seconds.
func (t *Table) Suspend(instance *sandbox.Instance) {
	var endings sync.WaitGroup
	for _, p := range t.Detached() {
		if p.instance != instance || !p.Running() || p.child.exited() {
			continue
		}
		p.suspended.Store(true)
		endings.Go(func() {
			p.child.terminate()
			select { // the supervisor may report the exit after it has answered
			case <-p.child.Done():
			case <-time.After(time.Second):
			}
		})
	}
	endings.Wait()
}

// recordEnd decides whether a detached process will start again. If so, p.err says what has ended this run.
func (t *Table) recordEnd(p *Process) {
	if p.err == nil && p.suspended.Load() {
		p.err = p.instance.Explain(supervisor.ErrGone)
	}
	if p.killed.Load() || !p.Command.mayRestart(p.Restarts) {
		p.err = nil
	}
	if p.err != nil {
		t.publish(p, "suspended")
		return
	}
	t.save(p, false)
	t.addEndToHistory(p)
	t.publish(p, "ended")
}

// addEndToHistory leaves out the output of a terminal, which has all that was typed.
func (t *Table) addEndToHistory(p *Process) {
	var output *wire.Printed
	if !p.Command.HasTerminal() {
		recent := p.Recent([2]int64{}, p.Ends(), recordedOutput, false)
		output = &wire.Printed{Stdout: recent.Stdout, Stderr: recent.Stderr, Truncated: recent.Omitted > 0}
	}
	t.config.Journal.EndProcess(p.Command.Call, p.ending.ExitCode, output)
}

func (t *Table) publish(p *Process, state string) {
	call := wire.Call{ID: p.Command.Call, Tool: "exec", Tree: p.Tree, Process: p.ID, Summary: events.Summarize(p.Command.Line()), StartedAt: p.StartedAt.UTC()}
	if state == "ended" {
		call.ExitCode = new(p.ending.ExitCode)
		call.DurationMS = p.duration.Milliseconds()
	}
	t.config.Feed.Publish(wire.Activity{Kind: "process", State: state, Call: call})
}
