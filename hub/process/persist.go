package process

import (
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/store"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

var errAwaitsRestart = wire.Unavailable.Errorf("a stop ended the process, and it starts again at the next call that can change things")

// storedExit is the format of an ending in the database.
type storedExit struct {
	Code     int            `json:"code"`
	Signal   syscall.Signal `json:"signal,omitempty"`
	TimedOut bool           `json:"timed_out,omitempty"`
	OOM      bool           `json:"oom,omitempty"`
	Duration time.Duration  `json:"duration_ns"`
}

func (p *Process) encodeExit() string {
	exit := storedExit{Code: p.ending.ExitCode, Signal: unix.SignalNum("SIG" + p.ending.Signal), TimedOut: p.ending.TimedOut, OOM: p.ending.OOM, Duration: p.duration}
	encoded, _ := json.Marshal(exit) // it holds only numbers
	return string(encoded)
}

func (p *Process) decodeExit(encoded string) error {
	var exit storedExit
	err := json.Unmarshal([]byte(encoded), &exit)
	p.ending = wire.Ending{ExitCode: exit.Code, Signal: supervisor.KilledBy(exit.Signal).Signal, TimedOut: exit.TimedOut, OOM: exit.OOM}
	p.duration = exit.Duration
	return err
}

// save records a detached process whose run is over.
func (t *Table) save(p *Process, withOutput bool) {
	t.warn("recording a process", t.config.Store.EndRun(t.rowOf(p, withOutput)))
}

func (t *Table) rowOf(p *Process, withOutput bool) store.Process {
	row := store.Process{Workspace: t.config.Workspace, Number: p.number}
	if p.err == nil {
		row.EndedAt = p.endedAt.UnixNano()
		row.Exit = p.encodeExit()
	}
	for i, log := range p.Logs {
		row.Ends[i] = log.End()
		if withOutput {
			row.Output[i] = log.Read(nil, 0, stream.MaxKept).Data
		}
	}
	return row
}

func (t *Table) logsOf(row store.Process) (logs stream.Pair) {
	for i, kept := range row.Output {
		logs[i] = t.config.Budget.NewLog(row.Ends[i] - int64(len(kept)))
		logs[i].KeepHead(0)
		_, _ = logs[i].Write(kept)
	}
	return logs
}

// AllTrees is the argument of Persist that stands for every tree.
const AllTrees = ""

// Persist moves a tree's detached processes from memory to the database. None of them may be running.
func (t *Table) Persist(tree string) {
	t.resumed.Store(false)
	for _, p := range t.Detached() {
		if tree != AllTrees && p.Tree != tree {
			continue
		}
		if !p.awaitsRestart { // the row of such a process has not changed
			t.save(p, true)
		}
		t.unload(p)
	}
}

func (t *Table) unload(p *Process) {
	t.remove(p)
	if p.err != nil {
		p.removeReader()
	}
}

// Resumed reports whether every process that should run has been started.
func (t *Table) Resumed() bool { return t.resumed.Load() }

// Resume loads the detached processes that are only in the database. With restart, it also starts
// those that a stop or a crash has ended. placeIn starts a tree's sandbox if necessary.
func (t *Table) Resume(restart bool, placeIn func(tree string) (Place, error)) error {
	if t.Resumed() {
		return nil
	}
	numbers, err := t.config.Store.ProcessNumbers(t.config.Workspace)
	if err != nil {
		return err
	}
	for _, number := range numbers {
		loaded, _ := t.Find(detachedID(number))
		if loaded != nil && (!restart || !loaded.awaitsRestart) {
			continue
		}
		if loaded != nil {
			t.unload(loaded)
		}
		t.warn("resuming "+detachedID(number), t.resume(number, restart, placeIn))
	}
	if restart {
		t.resumed.Store(true)
	}
	return nil
}

// Restartable returns the number and the command of each of a tree's processes that would start again after a stop.
func (t *Table) Restartable(tree string) ([]store.Process, error) {
	rows, err := t.config.Store.UnendedProcesses(t.config.Workspace, tree)
	return slices.DeleteFunc(rows, func(row store.Process) bool {
		var command Command
		return json.Unmarshal([]byte(row.Command), &command) != nil || !command.Restart
	}), err
}

// CancelRestart ends a process that is due to start again, without starting it. It returns the process
// that then has the id. It must not run at the same time as Persist or Resume.
func (t *Table) CancelRestart(id string) (*Process, error) {
	waiting, err := t.Find(id)
	if err != nil || !waiting.awaitsRestart {
		return waiting, err
	}
	row, command, err := t.read(waiting.number)
	if err != nil {
		return nil, err
	}
	p := t.stoppedProcess(row, command)
	err = t.config.Store.EndRun(t.rowOf(p, true))
	if err == nil {
		t.addEndToHistory(p)
	}
	p.Logs[0].Retire()
	p.Logs[1].Retire()
	if err != nil {
		p.freeLogs()
		return nil, err
	}
	t.unload(waiting)
	t.addEnded(p)
	t.publish(p, "ended")
	return p, nil
}

func (t *Table) read(number int) (row store.Process, command Command, err error) {
	row, err = t.config.Store.Process(t.config.Workspace, number)
	if err == nil {
		err = json.Unmarshal([]byte(row.Command), &command)
	}
	return row, command, err
}

func (t *Table) resume(number int, restart bool, placeIn func(tree string) (Place, error)) error {
	row, command, err := t.read(number)
	if err != nil {
		return err
	}
	due := row.EndedAt == 0 && command.mayRestart(row.Restarts)
	var failure error
	if due && restart {
		failure = t.restart(row, command, placeIn)
		if failure == nil {
			return nil
		}
	}

	p := t.stoppedProcess(row, command)
	switch {
	case row.EndedAt != 0:
		p.endedAt = time.Unix(0, row.EndedAt)
		err = p.decodeExit(row.Exit)
	case failure != nil:
		fmt.Fprintf(p.Logs[1], "sandhub: the process could not start again: %v\n", failure)
		p.ending = wire.Ending{ExitCode: 126}
		t.save(p, true)
		t.addEndToHistory(p)
	case due:
		t.addAwaitingRestart(p)
		return nil
	default:
		t.save(p, true)
		t.addEndToHistory(p)
	}
	p.Logs[0].Retire()
	p.Logs[1].Retire()
	t.addEnded(p)
	return err
}

func (t *Table) restart(row store.Process, command Command, placeIn func(tree string) (Place, error)) error {
	place, err := placeIn(row.Tree)
	if err != nil {
		return err
	}
	row.Restarts++
	_, err = t.launch(place, row, command)
	return err
}

// stoppedProcess returns the process of a row as if it had just been killed.
func (t *Table) stoppedProcess(row store.Process, command Command) *Process {
	p := &Process{
		ID: detachedID(row.Number), Tree: row.Tree, Command: command.brief(), StartedAt: time.Unix(0, row.StartedAt), Restarts: max(row.Restarts, 0),
		Logs: t.logsOf(row), number: row.Number, done: make(chan struct{}), ending: supervisor.KilledBy(syscall.SIGKILL), endedAt: time.Now(),
	}
	close(p.done)
	return p
}

func (t *Table) addAwaitingRestart(p *Process) {
	p.awaitsRestart = true
	p.err = errAwaitsRestart
	p.readers.Store(1)
	for _, log := range p.Logs {
		log.Close()
	}
	t.add(p)
}
