package e2b

import (
	"encoding/json"
	"net/http"
	"slices"

	"sandhub/session/wire"
)

// allTraffic is how the SDKs name every destination, in both versions of IP.
const allTraffic = "0.0.0.0/0"

// egress is what a sandbox may reach, within what its hub and its template allow.
type egress struct {
	Internet *bool    `json:"internet,omitempty"`
	AllowOut []string `json:"allow_out,omitempty"`
	DenyOut  []string `json:"deny_out,omitempty"`
}

type egressRequest struct {
	AllowOut    []string                   `json:"allowOut"`
	DenyOut     []string                   `json:"denyOut"`
	Rules       map[string]json.RawMessage `json:"rules"`
	EgressProxy map[string]json.RawMessage `json:"egressProxy"`
}

func (e egressRequest) accept(internet *bool) (egress, error) {
	switch {
	case len(e.Rules) > 0:
		return egress{}, invalid("sandhub has no rules that change requests; leave rules out, or use the secrets of its own API")
	case e.EgressProxy != nil:
		return egress{}, invalid("a sandbox cannot have a proxy of its own; leave egressProxy out, and start the hub with HTTPS_PROXY")
	}
	return egress{Internet: internet, AllowOut: e.AllowOut, DenyOut: e.DenyOut}, nil
}

// filter takes an allowOut that stands alone for a list of all that is allowed.
func (e egress) filter() wire.NetworkFilter {
	everything := []string{allTraffic, "::/0"}
	filter := wire.NetworkFilter{Deny: e.DenyOut, Exempt: e.AllowOut}
	if isFalse(e.Internet) || slices.Contains(e.DenyOut, allTraffic) || len(e.DenyOut) == 0 && len(e.AllowOut) > 0 {
		filter.Deny = slices.Concat(e.DenyOut, everything)
	}
	if slices.Contains(e.AllowOut, allTraffic) {
		filter.Exempt = slices.Concat(e.AllowOut, everything)
	}
	return filter
}

// filterFor returns the setting for a workspace, or nil to keep the operator's.
func (i inheritance) filterFor(wanted egress) (*wire.NetworkFilter, error) {
	filter := wanted.filter()
	switch {
	case !i.FixedFilter:
		return &filter, nil
	case len(filter.Deny) > 0:
		return nil, invalid("the template has a network filter of its own, which a sandbox cannot replace; leave the network's options out")
	}
	return nil, nil
}

func (a *Adapter) updateNetwork(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	var request struct {
		egressRequest
		AllowInternetAccess *bool `json:"allow_internet_access"`
	}
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	wanted, err := request.accept(request.AllowInternetAccess)
	if err != nil {
		return err
	}
	box.changing.Lock()
	defer box.changing.Unlock()
	var update wire.WorkspaceUpdate
	if update.NetworkFilter, err = box.record().filterFor(wanted); err != nil {
		return err
	}
	if _, err := do[wire.Workspace](a.life, a.admin(box.workspace.ID), "workspace_update", update); err != nil {
		return err
	}
	if err := box.update(func(r *record) { r.Egress = wanted }); err != nil {
		return err
	}
	writeJSON(w, http.StatusNoContent, nil)
	return nil
}
