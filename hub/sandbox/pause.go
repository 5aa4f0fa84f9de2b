package sandbox

import (
	"context"

	"sandhub/hub/supervisor"
)

// Pause freezes the instance's processes and its clock, and makes new commands wait until Resume.
// The caller must not call Pause and Resume at the same time.
func (i *Instance) Pause() supervisor.Frozen {
	i.starting.Lock() // a command that is starting gets frozen with the rest
	i.mu.Lock()
	if i.resumed == nil {
		i.resumed = make(chan struct{})
	}
	i.mu.Unlock()
	i.starting.Unlock()
	i.Clock.Pause()
	return i.Freeze()
}

// Resume undoes Pause. It does nothing to an instance that is not paused.
func (i *Instance) Resume() {
	resumed := i.pausedUntil()
	if resumed == nil {
		return
	}
	i.Thaw()
	i.Clock.Resume()
	i.mu.Lock()
	defer i.mu.Unlock()
	i.resumed = nil
	close(resumed)
}

func (i *Instance) pausedUntil() chan struct{} {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.resumed
}

// AwaitResume returns at once unless the instance is paused.
func (i *Instance) AwaitResume(ctx context.Context) error {
	resumed := i.pausedUntil()
	if resumed == nil {
		return nil
	}
	select {
	case <-resumed:
		return nil
	case <-i.Done():
		return i.Explain(supervisor.ErrGone)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// BeginStart waits while the instance is paused. It then makes notices and pauses wait for a command that is
// about to be spawned. Unless it fails, the caller must call EndStart after SetStderr, or when the start has failed.
func (i *Instance) BeginStart(ctx context.Context) error {
	for {
		i.starting.RLock()
		if i.pausedUntil() == nil {
			return nil
		}
		i.starting.RUnlock()
		if err := i.AwaitResume(ctx); err != nil {
			return err
		}
		if reason := i.StopReason(); reason != nil {
			return reason
		}
	}
}

// EndStart ends a BeginStart.
func (i *Instance) EndStart() { i.starting.RUnlock() }
