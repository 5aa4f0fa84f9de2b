package kernel

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"
)

const (
	// SavePrefix starts the name of every save.
	SavePrefix = "kernel-"
	// SaveLimit bounds the saving of a tree's kernels. A driver leaves out what it cannot save in most of that time.
	SaveLimit = time.Minute
	// restoreLimit is how long a restore may go without progress.
	restoreLimit = time.Minute
	maxLost      = 500
)

// Save is a kernel's state in its sandbox's directory for saves. Only drivers read and write it, since
// reading it runs code.
type Save struct {
	Name  string
	Count int
	// Lost names what the save lacks.
	Lost []string
}

var (
	errUnusableSave = errors.New("the save is missing or damaged")
	errNoRoom       = errors.New("the save does not fit")
)

// restoreCrash says that a driver has ended or stalled while it restored a variable.
type restoreCrash struct {
	variable string
	oom      bool
}

func (c *restoreCrash) Error() string {
	return fmt.Sprintf("the kernel ended while it restored %.200q", c.variable)
}

// canSave reports whether the kernel's driver can save its state.
func (k *Kernel) canSave() bool { return k.language == Python || k.language == Bash }

// beginStop interrupts the code that is running, and any that comes later.
func (k *Kernel) beginStop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	select {
	case <-k.stopping:
	default:
		close(k.stopping)
	}
}

// save writes the kernel's state, in at most room bytes. Even after an error, the result has the name of what may have been written.
// After the op "save" the kernel must end, and after "capture" it goes on.
func (k *Kernel) save(ctx context.Context, op string, room int64) (Save, error) {
	save := Save{Name: SavePrefix + rand.Text(), Count: k.count}
	k.driver.send(request{Op: op, Path: path.Join(k.host.SaveDir, save.Name), Room: room})
	done, err := k.driver.await(ctx, "done", SaveLimit)
	if err == nil && done.Error != nil && done.Error.Name == "NoRoomError" {
		err = errNoRoom
	} else if err == nil && done.Error != nil {
		err = fmt.Errorf("%.100s: %.500s", done.Error.Name, done.Error.Message)
	}
	save.Lost = done.Lost
	return save, err
}

// restore gives a new kernel the state of a save, without the variables in skip. It returns the names
// that it could not restore. After an error, the kernel must not be used.
func (k *Kernel) restore(ctx context.Context, save Save, skip []string) (lost []string, err error) {
	d := k.driver
	d.send(request{Op: "restore", Path: path.Join(k.host.SaveDir, save.Name), Skip: skip})
	crash := &restoreCrash{}
	for {
		m, err := d.await(ctx, "restoring", restoreLimit)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			d.awaitOwnExit()
			ending, gone := d.end(true)
			if gone != nil {
				return nil, gone
			}
			crash.oom = ending.OOM && !errors.Is(err, context.DeadlineExceeded)
			return nil, crash
		case m.Error != nil && m.Error.Name == "MemoryError", m.Status == OK && k.host.EnforceMemoryLimit():
			crash.oom = true
			return nil, crash
		case m.Error != nil:
			return nil, errUnusableSave
		case m.Status == OK:
			k.count = save.Count
			return m.Lost, nil
		}
		crash.variable = m.Name
	}
}

// joinLost merges lists of names from drivers into one that is sorted and bounded.
func joinLost(lists ...[]string) []string {
	names := slices.Concat(lists...)
	for i, name := range names {
		names[i] = fmt.Sprintf("%.200s", name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > maxLost {
		return append(names[:maxLost], "… and more")
	}
	return names
}
