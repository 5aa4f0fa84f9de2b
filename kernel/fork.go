package kernel

import (
	"context"
	"fmt"
	"os"
	"time"

	"sandhub/session/wire"
)

// forkLimit is how long a driver may take to copy its memory map, or to drop a copy.
const forkLimit = time.Minute

// finishAtomic ends an atomic cell. The driver forked before the cell, and the copy has waited on the
// spare socket: either it exits, or it replaces the original. The result says whether it has replaced it.
func (k *Kernel) finishAtomic(spare *driver, commit bool) bool {
	original := k.driver
	if !commit {
		spare.send(request{Op: "resume"})
		if spare.awaitCopy(original.process, 0) == nil {
			_, _ = original.end(false)
			k.mu.Lock()
			alive := !k.killed
			k.driver = spare
			k.mu.Unlock()
			if !alive {
				k.Kill()
			}
			return alive
		}
	}
	spare.disconnect()
	original.send(request{Op: "commit"})
	if _, err := original.await(context.Background(), "done", forkLimit); err != nil {
		k.Kill()
	}
	return false
}

// awaitCopy waits until a copy is ready, and finds its process. mark is for Process.Adopt.
func (d *driver) awaitCopy(original Process, mark uint64) error {
	ready, err := d.await(context.Background(), "ready", forkLimit)
	if err == nil {
		d.process, err = original.Adopt(ready.PID, mark)
	}
	return err
}

// Fork returns a new kernel with a copy of this one's state. It writes to stdout and stderr, and
// heads the family of the given mark.
func (k *Kernel) Fork(stdout, stderr *os.File, mark uint64) (*Kernel, error) {
	if k.language != Python {
		return nil, fmt.Errorf("a fork is %w: it needs python, not %s", ErrUnsupported, k.language)
	}
	conn, far, err := k.host.Sockets()
	if err != nil {
		return nil, err
	}
	k.driver.send(request{Op: "fork", Mark: mark}, far, stdout, stderr)
	far.Close()
	child := newDriver(k.language, conn, k.host.Clock)
	forked, err := k.driver.await(context.Background(), "done", forkLimit)
	if err != nil {
		k.Kill()
	} else if forked.Refusal != "" {
		err = wire.Conflict.Errorf("the kernel was not forked, since %.2000s", forked.Refusal)
	} else if forked.Error != nil {
		err = fmt.Errorf("%w: it could not fork: %.200s", ErrNoAnswer, forked.Error.Message)
	}
	if err == nil {
		err = child.awaitCopy(k.driver.process, mark)
	}
	if err != nil {
		child.disconnect()
		return nil, err
	}
	return newKernel(k.host, child, k.count), nil
}
