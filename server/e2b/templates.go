package e2b

import (
	"net/http"
	"slices"

	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

// defaultTemplates stand for the host's system, unless a snapshot or an image has the name.
var defaultTemplates = []string{"base", "code-interpreter-v1"}

// template is what a sandbox is made from.
type template struct {
	args wire.WorkspaceCreate
	inheritance
}

// findTemplate pulls no image, and finds none of the operator's unnamed snapshots.
func (a *Adapter) findTemplate(name string) (template, error) {
	own, err := a.snapshotsCalled(name)
	if err != nil {
		return template{}, err
	}
	if len(own) > 0 {
		return template{wire.WorkspaceCreate{Snapshot: own[0].ID}, own[0].inheritance}, nil
	}
	if taken, err := a.Router.Hub.UseSnapshot(name); err == nil {
		defer a.Router.Hub.ReleaseSnapshot(taken)
		if settings, err := workspace.SettingsOf(taken); taken.Name != "" {
			return template{wire.WorkspaceCreate{Snapshot: taken.ID}, inheritance{FixedFilter: settings.Filter() != nil}}, err
		}
	}
	switch {
	case a.Router.Hub.HasImage(name):
		return template{args: wire.WorkspaceCreate{Image: name, User: userName}}, nil
	case slices.Contains(defaultTemplates, name):
		return template{args: wire.WorkspaceCreate{User: userName}}, nil
	}
	return template{}, errorf(http.StatusNotFound, `no template %.100q; use "base", a snapshot's name, or an image from "sandhub image pull"`, name)
}
