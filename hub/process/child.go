package process

import (
	"context"
	"os"
	"sync/atomic"
	"syscall"

	"sandhub/hub/cgroup"
	"sandhub/hub/sandbox"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

// child is a process in a sandbox, whose ending also says whether it lacked memory.
//
// Linux only counts the kills for memory of a whole cgroup. So a child counts as out of memory if it
// ends by SIGKILL, and the count has grown since the hub last knew it to be well. A build fails in its own
// way when its compiler is killed, so any other failure counts too, unless another child was the victim.
type child struct {
	*supervisor.Child
	instance *sandbox.Instance
	oomKills atomic.Pointer[cgroup.OOMKills]
}

func spawnChild(instance *sandbox.Instance, command supervisor.Command, files ...*os.File) (*child, error) {
	c := &child{instance: instance}
	c.ResetOOM()
	var err error
	c.Child, err = instance.Spawn(command, files...)
	return c, instance.Explain(err)
}

// spawnUnlisted is spawnChild for a child that is no Process. It waits while the instance is paused.
func spawnUnlisted(ctx context.Context, instance *sandbox.Instance, command supervisor.Command, files ...*os.File) (*child, error) {
	if err := instance.BeginStart(ctx); err != nil {
		return nil, err
	}
	defer instance.EndStart()
	return spawnChild(instance, command, files...)
}

// ResetOOM says that no earlier kill for memory is the cause of the child's end.
func (c *child) ResetOOM() { c.oomKills.Store(new(c.instance.OOMKills())) }

func (c *child) exited() bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}

func (c *child) terminate() {
	c.ResetOOM()
	c.Terminate()
}

// Wait returns how the child ended. If the sandbox ended first, the error says why.
func (c *child) Wait() (wire.Ending, error) {
	ending, err := c.Child.Wait()
	if err == nil && ending.ExitCode != 0 {
		ending.OOM = c.lackedMemory(ending)
	}
	return ending, c.instance.Explain(err)
}

func (c *child) lackedMemory(failure wire.Ending) bool {
	before := c.oomKills.Load()
	now := c.instance.OOMKills()
	unexplained := now.Unexplained > before.Unexplained
	if failure.ExitCode != supervisor.KilledBy(syscall.SIGKILL).ExitCode {
		return unexplained
	}
	if unexplained {
		c.instance.ExplainOOMKill()
	}
	return now.All > before.All
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close() // harmless on nil
	}
}
