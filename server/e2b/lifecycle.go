package e2b

import (
	"context"
	"net/http"
	"time"

	"sandhub/session/wire"
)

const (
	timeoutPoll = 250 * time.Millisecond
	// retryPause is how long a sandbox lives on when the action at its timeout has failed.
	retryPause = 10 * time.Second
	// pausedIdleMS pauses a paused sandbox's workspace again, after a client of the hub's own API has woken it.
	pausedIdleMS = 60_000
)

var errPaused = errorf(http.StatusBadGateway, "the sandbox is paused; resume it with Sandbox.connect")

func (a *Adapter) warn(doing string, err error) {
	if err != nil && a.life.Err() == nil {
		a.Router.Log.Warn(doing+" failed", "error", err)
	}
}

// keepTime enforces the timeouts, and takes the samples for metrics.
func (a *Adapter) keepTime() {
	timeouts := time.NewTicker(timeoutPoll)
	defer timeouts.Stop()
	samples := time.NewTicker(samplePeriod)
	defer samples.Stop()
	for {
		select {
		case <-timeouts.C:
			for _, box := range a.all() {
				if box.record().isDue() && box.changing.TryLock() {
					a.tasks.Go(func() { a.expireAndUnlock(box) })
				}
			}
		case <-samples.C:
			for _, box := range a.all() {
				box.takeSample()
			}
		case <-a.life.Done():
			return
		}
	}
}

func (r record) isDue() bool { return !r.Paused && time.Now().After(r.EndAt) }

func (a *Adapter) expireAndUnlock(box *sandbox) {
	defer box.changing.Unlock()
	var err error
	switch stored := box.record(); {
	case !stored.isDue():
	case stored.AutoPause:
		err = a.pauseLocked(box, stored.DropsMemory)
	default:
		err = a.killLocked(box)
	}
	if err != nil {
		a.warn("ending a sandbox at its timeout", err)
		box.mu.Lock()
		defer box.mu.Unlock()
		box.stored.EndAt = now().Add(retryPause)
	}
}

func (a *Adapter) kill(w http.ResponseWriter, _ *http.Request, box *sandbox) error {
	box.changing.Lock()
	defer box.changing.Unlock()
	if err := a.killLocked(box); err != nil {
		return err
	}
	writeJSON(w, http.StatusNoContent, nil)
	return nil
}

func (a *Adapter) killLocked(box *sandbox) error {
	defer a.forgetIfDeleted(box)
	return a.deleteWorkspace(box.workspace.ID)
}

// A change of state runs to its end even if its client leaves, so these use the adapter's life.

func (a *Adapter) deleteWorkspace(id string) error {
	_, err := do[wire.None](a.life, a.admin(""), "workspace_delete", wire.WorkspaceDelete{Workspace: id})
	return err
}

func (a *Adapter) setIdleTimeout(box *sandbox, milliseconds int64) error {
	update := wire.WorkspaceUpdate{Settings: wire.Settings{IdleTimeoutMS: &milliseconds}}
	_, err := ask[wire.Workspace](a.life, a.admin(box.workspace.ID), "workspace_update", update)
	return err
}

func (a *Adapter) pause(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	var request struct {
		Memory *bool `json:"memory"`
	}
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	box.changing.Lock()
	defer box.changing.Unlock()
	if box.record().Paused {
		return errorf(http.StatusConflict, "the sandbox is paused already")
	}
	if err := a.pauseLocked(box, isFalse(request.Memory)); err != nil {
		return err
	}
	writeJSON(w, http.StatusNoContent, nil)
	return nil
}

func (a *Adapter) pauseLocked(box *sandbox, dropMemory bool) error {
	err := box.update(func(r *record) {
		r.Paused = true
		r.EndAt = now()
	})
	if err != nil {
		return err
	}
	a.warn("setting a paused sandbox's idle timeout", a.setIdleTimeout(box, pausedIdleMS))
	if dropMemory {
		return a.dropMemory(box)
	}
	_, err = do[wire.None](a.life, box.caller(), "workspace_pause", wire.Target{})
	return err
}

// dropMemory stops the workspace, with no kernel left to save.
func (a *Adapter) dropMemory(box *sandbox) error {
	list, err := ask[wire.Kernels](a.life, box.caller(), "kernel_list", wire.Target{})
	for _, kernel := range list.Kernels {
		if err == nil {
			err = stopKernel(a.life, box, kernel.Name)
		}
	}
	if err == nil {
		_, err = do[wire.None](a.life, box.caller(), "workspace_stop", wire.Target{})
	}
	return err
}

// keepPaused undoes the wake of a call that was under way when the sandbox was paused.
func (a *Adapter) keepPaused(box *sandbox) {
	if !box.record().Paused {
		return
	}
	box.changing.Lock()
	defer box.changing.Unlock()
	if box.record().Paused {
		box.caller().Quietly(a.life, "workspace_pause", wire.Target{})
	}
}

func (a *Adapter) resumeLocked(box *sandbox, timeout time.Duration) error {
	err := a.setIdleTimeout(box, 0)
	if err == nil { // any call that needs the sandbox ends the pause
		_, err = ask[wire.Processes](a.life, box.caller(), "process_list", wire.Target{})
	}
	if err != nil {
		return err
	}
	return box.update(func(r *record) {
		r.Paused = false
		r.StartedAt = now()
		r.EndAt = r.StartedAt.Add(timeout)
	})
}

// ensureRunning resumes a paused sandbox if it was made with autoResume, and otherwise refuses.
func (a *Adapter) ensureRunning(ctx context.Context, box *sandbox) error {
	if !box.record().Paused {
		return nil
	}
	box.changing.Lock()
	defer box.changing.Unlock()
	stored := box.record()
	switch {
	case !stored.Paused || ctx.Err() != nil:
		return ctx.Err()
	case !stored.AutoResume:
		return errPaused
	}
	return a.resumeLocked(box, max(stored.Timeout, defaultTimeout))
}

type timeoutRequest struct {
	Timeout *seconds `json:"timeout"`
}

func (a *Adapter) connect(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	var request struct {
		timeoutRequest
		Memory    *bool `json:"memory"`
		AutoPause *bool `json:"autoPause"`
	}
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	timeout, err := request.Timeout.orDefault()
	if err != nil {
		return err
	}
	box.changing.Lock()
	defer box.changing.Unlock()
	if request.AutoPause != nil {
		err = box.update(func(r *record) { r.AutoPause = *request.AutoPause })
	}
	stored := box.record()
	if err == nil && stored.Paused && isFalse(request.Memory) {
		err = a.dropMemory(box)
	}
	status := http.StatusOK
	switch endAt := now().Add(timeout); {
	case err != nil:
	case stored.Paused:
		status = http.StatusCreated
		err = a.resumeLocked(box, timeout)
	case endAt.After(stored.EndAt):
		err = box.update(func(r *record) { r.EndAt = endAt })
	}
	if err == nil {
		writeJSON(w, status, a.accessTo(box, r))
	}
	return err
}

func (a *Adapter) resume(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	if !box.record().Paused {
		return errorf(http.StatusConflict, "the sandbox is running already")
	}
	return a.connect(w, r, box)
}

func (a *Adapter) setTimeout(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	var request timeoutRequest
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	timeout, err := request.Timeout.orDefault()
	if err != nil {
		return err
	}
	box.changing.Lock()
	defer box.changing.Unlock()
	if box.record().Paused {
		return errorf(http.StatusConflict, "a paused sandbox has no timeout; give one to Sandbox.connect")
	}
	if err := box.update(func(r *record) { r.EndAt = now().Add(timeout) }); err != nil {
		return err
	}
	writeJSON(w, http.StatusNoContent, nil)
	return nil
}
