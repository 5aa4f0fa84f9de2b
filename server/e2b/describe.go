package e2b

import (
	"cmp"
	"math"
	"net/http"
	"runtime"
	"time"

	"sandhub/hub/cgroup"
	"sandhub/session/wire"
)

const (
	running = "running"
	paused  = "paused"
)

// identity is what every description of a sandbox has.
type identity struct {
	SandboxID   string `json:"sandboxID"`
	TemplateID  string `json:"templateID"`
	Alias       string `json:"alias"`
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
}

// access is what an SDK needs to use a sandbox.
type access struct {
	Domain             string `json:"domain"`
	EnvdAccessToken    string `json:"envdAccessToken"`
	TrafficAccessToken string `json:"trafficAccessToken"`
}

type connection struct {
	identity
	access
}

// summary is a sandbox in a list.
type summary struct {
	identity
	State      string            `json:"state"`
	StartedAt  time.Time         `json:"startedAt"`
	EndAt      time.Time         `json:"endAt"`
	Metadata   map[string]string `json:"metadata,omitempty"`
	CPUCount   int64             `json:"cpuCount"`
	MemoryMB   int64             `json:"memoryMB"`
	DiskSizeMB int64             `json:"diskSizeMB"`
}

type detail struct {
	summary
	access
	AllowInternetAccess *bool `json:"allowInternetAccess,omitempty"`
	Network             struct {
		AllowOut []string `json:"allowOut,omitempty"`
		DenyOut  []string `json:"denyOut,omitempty"`
		ingress
	} `json:"network,omitzero"`
	Lifecycle struct {
		OnTimeout  string `json:"onTimeout"`
		AutoResume bool   `json:"autoResume"`
	} `json:"lifecycle"`
}

func (s *sandbox) identity() identity {
	template := s.record().Template
	return identity{SandboxID: s.id, TemplateID: template, Alias: template, ClientID: "sandhub", EnvdVersion: envdVersion}
}

func (r record) state() string {
	if r.Paused {
		return paused
	}
	return running
}

func (a *Adapter) accessTo(box *sandbox, r *http.Request) connection {
	return connection{box.identity(), access{Domain: a.PortDomain(r.Host), EnvdAccessToken: box.accessToken, TrafficAccessToken: box.trafficToken}}
}

// describe is what workspace_info gives, without its wait for a new measurement of the files.
func (s *sandbox) describe() wire.Workspace { return s.workspace.Describe(s.workspace.Main(), 0) }

// summarize gives the host's size for what has no limit.
func (a *Adapter) summarize(box *sandbox) summary {
	stored := box.record()
	limits := box.describe().Limits
	described := summary{
		identity: box.identity(), State: stored.state(), StartedAt: stored.StartedAt, EndAt: stored.EndAt, Metadata: stored.Metadata,
		CPUCount:   cmp.Or(int64(math.Ceil(*limits.CPUs)), int64(runtime.NumCPU())),
		MemoryMB:   *limits.MemoryMB,
		DiskSizeMB: cmp.Or(*limits.DiskMB, a.Router.Hub.DiskSize()>>20),
	}
	if described.MemoryMB == 0 {
		described.MemoryMB = cgroup.MemoryCeiling() >> 20
	}
	return described
}

func (a *Adapter) info(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	stored := box.record()
	described := detail{summary: a.summarize(box), access: a.accessTo(box, r).access, AllowInternetAccess: stored.Egress.Internet}
	described.Network.AllowOut = stored.Egress.AllowOut
	described.Network.DenyOut = stored.Egress.DenyOut
	described.Network.ingress = stored.Ingress
	described.Lifecycle.AutoResume = stored.AutoResume
	described.Lifecycle.OnTimeout = "kill"
	if stored.AutoPause {
		described.Lifecycle.OnTimeout = "pause"
	}
	writeJSON(w, http.StatusOK, described)
	return nil
}
