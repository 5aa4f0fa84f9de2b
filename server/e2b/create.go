package e2b

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"sandhub/hub/workspace"
	"sandhub/session/wire"
)

const (
	defaultTimeout = 5 * time.Minute
	maxTimeout     = 365 * 24 * time.Hour
	maxMetadata    = 64 << 10
	templateLabel  = "e2b.template"
)

// seconds is a timeout.
type seconds int64

func (s *seconds) orDefault() (time.Duration, error) {
	switch {
	case s == nil:
		return defaultTimeout, nil
	case *s < 0 || float64(*s) > maxTimeout.Seconds():
		return 0, invalid("the timeout is %d seconds; it must be from 0 to a year", *s)
	}
	return time.Duration(*s) * time.Second, nil
}

type createRequest struct {
	TemplateID      string            `json:"templateID"`
	Timeout         *seconds          `json:"timeout"`
	Metadata        map[string]string `json:"metadata"`
	EnvVars         map[string]string `json:"envVars"`
	AutoPause       bool              `json:"autoPause"`
	AutoPauseMemory *bool             `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	// Secure changes nothing, since every sandbox needs its token.
	Secure              bool  `json:"secure"`
	AllowInternetAccess *bool `json:"allow_internet_access"`
	Network             struct {
		egressRequest
		ingress
		HTTPSPorts []int `json:"httpsPorts"`
	} `json:"network"`
	MCP          map[string]json.RawMessage `json:"mcp"`
	IAM          map[string]json.RawMessage `json:"iam"`
	VolumeMounts []json.RawMessage          `json:"volumeMounts"`
}

func (c createRequest) check() error {
	size := 0
	for name, value := range c.Metadata {
		size += len(name) + len(value)
	}
	switch {
	case size > maxMetadata:
		return invalid("the metadata is above the limit of 64 KiB; keep longer text in a file")
	case c.MCP != nil:
		return invalid("sandhub has no MCP gateway; leave mcp out, and start the servers with commands.run")
	case len(c.IAM) > 0:
		return invalid("sandhub issues no workload tokens; leave iam out")
	case len(c.VolumeMounts) > 0:
		return invalid("sandhub has no volumes; leave volumeMounts out, and share files through a snapshot")
	case len(c.Network.HTTPSPorts) > 0:
		return invalid("sandhub speaks only plain HTTP to a sandbox's ports; leave httpsPorts out")
	}
	return c.Network.checkMask()
}

func (a *Adapter) create(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	var request createRequest
	if err := cmp.Or(decodeJSON(body, &request), request.check()); err != nil {
		return err
	}
	return a.atBestNode(w, r, body, request.TemplateID, func() error { return a.createHere(w, r, request) })
}

func (a *Adapter) createHere(w http.ResponseWriter, r *http.Request, request createRequest) (err error) {
	stored := record{
		Template: request.TemplateID, Metadata: request.Metadata, Ingress: request.Network.ingress,
		AutoPause: request.AutoPause, DropsMemory: isFalse(request.AutoPauseMemory), AutoResume: request.AutoResume.Enabled,
	}
	if stored.Timeout, err = request.Timeout.orDefault(); err != nil {
		return err
	}
	if stored.Egress, err = request.Network.accept(request.AllowInternetAccess); err != nil {
		return err
	}
	from, err := a.findTemplate(request.TemplateID)
	if err != nil {
		return err
	}
	stored.inheritance = from.inheritance
	from.args.Env = request.EnvVars
	box, err := a.newSandbox(r.Context(), from.args, stored)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusCreated, a.accessTo(box, r))
	return nil
}

func isFalse(option *bool) bool { return option != nil && !*option }

// newSandbox makes the workspace, and starts the record's timeout.
func (a *Adapter) newSandbox(ctx context.Context, args wire.WorkspaceCreate, stored record) (_ *sandbox, err error) {
	args.Workdir = home
	args.IdleTimeoutMS = new(int64(0)) // it runs until its timeout
	args.Labels = labelsOf(stored)
	if args.NetworkFilter, err = stored.filterFor(stored.Egress); err != nil {
		return nil, err
	}
	made, err := do[wire.Workspace](ctx, a.admin(""), "workspace_create", args)
	if err != nil {
		return nil, err
	}
	stored.StartedAt = now()
	stored.EndAt = stored.StartedAt.Add(stored.Timeout)
	stored.Paused = false
	w, err := a.Router.Hub.Workspace(made.ID)
	if err == nil {
		err = saveSandbox(ctx, a.Router, w, stored)
	}
	if err != nil {
		a.warn("deleting a sandbox that has no record", a.deleteWorkspace(made.ID))
		return nil, err
	}
	return a.add(w, stored), nil
}

// labelsOf returns the metadata that labels can hold, so that the console finds a sandbox by it.
func labelsOf(stored record) map[string]string {
	labels := map[string]string{}
	add := func(name, value string) {
		if _, taken := labels[name]; taken {
			return
		}
		labels[name] = value
		if workspace.CheckLabels(labels) != nil {
			delete(labels, name)
		}
	}
	add(templateLabel, stored.Template)
	for _, name := range slices.Sorted(maps.Keys(stored.Metadata)) {
		add(name, stored.Metadata[name])
	}
	return labels
}
