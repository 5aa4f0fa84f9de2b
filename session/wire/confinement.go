package wire

import (
	"encoding/json"
	"time"
)

// Network says what a workspace can reach. Mode is none, public or host. If Mode is empty, Hosts lists
// the allowed hosts. In JSON, a Network is a string or an array.
type Network struct {
	Mode  string
	Hosts []string
}

// MarshalJSON implements json.Marshaler.
func (n Network) MarshalJSON() ([]byte, error) {
	if n.Mode == "" {
		return Marshal(append([]string{}, n.Hosts...))
	}
	return Marshal(n.Mode)
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Network) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, &n.Hosts)
	}
	return json.Unmarshal(data, &n.Mode)
}

// NetworkFilter takes destinations away from a network. It never adds one.
type NetworkFilter struct {
	Deny   []string `json:"deny,omitempty" range:"0,1000" jsonschema:"addresses and ranges to refuse, such as 8.8.8.0/24"`
	Exempt []string `json:"exempt,omitempty" range:"0,1000" jsonschema:"addresses, ranges and names such as *.example.com to which deny does not apply"`
}

// Limits apply to the total of all commands in a workspace.
type Limits struct {
	MemoryMB *int64   `json:"memory_mb,omitempty" range:"0,1000000000" jsonschema:"memory, in MiB; 0 is no limit"`
	CPUs     *float64 `json:"cpus,omitempty" range:"0,100000" jsonschema:"CPU time, in cores; 0 is no limit"`
	PIDs     *int64   `json:"pids,omitempty" range:"0,4194304" jsonschema:"the number of processes and threads; 0 is no limit"`
	DiskMB   *int64   `json:"disk_mb,omitempty" range:"0,1000000000" jsonschema:"disk space for all trees and home directories, in MiB; 0 is no limit"`
	TmpMB    *int64   `json:"tmp_mb,omitempty" range:"0,1000000000" jsonschema:"disk space for /tmp and /var/tmp of all trees, in MiB; 0 is no limit"`
}

// Usage is what a workspace uses. What this host cannot measure is left out.
type Usage struct {
	MemoryMB   *float64 `json:"memory_mb,omitempty"`
	CPUSeconds *float64 `json:"cpu_seconds,omitempty" jsonschema:"CPU time since the workspace last started"`
	PIDs       *int64   `json:"pids,omitempty"`
	DiskMB     *float64 `json:"disk_mb,omitempty" jsonschema:"disk space used, at the last measurement"`
}

// Port is a port that accepts connections in a workspace.
type Port struct {
	Port int    `json:"port"`
	URL  string `json:"url,omitempty" holds:"secret" jsonschema:"an address that reaches the port through the hub and needs no token; not given to a read-only token"`
}

// Ports is the result of port_list.
type Ports struct {
	Ports []Port `json:"ports"`
}

// TokenCreate is the arguments of token_create.
type TokenCreate struct {
	Name     string `json:"name,omitempty" jsonschema:"the name that the history shows for this token's calls; by default the token's id"`
	ReadOnly bool   `json:"read_only,omitempty" jsonschema:"allow only the tools that change nothing"`
	TTLMS    int64  `json:"ttl_ms,omitempty" range:"1,3153600000000" jsonschema:"how long the token is valid; by default until it is revoked"`
	Target
}

// Token describes a token for one workspace.
type Token struct {
	ID        string     `json:"id"`
	Token     string     `json:"token,omitempty" holds:"secret" jsonschema:"the secret, which only token_create returns"`
	Name      string     `json:"name"`
	Workspace string     `json:"workspace"`
	ReadOnly  bool       `json:"read_only"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
}

// TokenList is the arguments of token_list.
type TokenList struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"only the tokens of this workspace"`
}

// Tokens is the result of token_list.
type Tokens struct {
	Tokens []Token `json:"tokens"`
}

// TokenRevoke is the arguments of token_revoke.
type TokenRevoke struct {
	ID string `json:"id" jsonschema:"the token's id"`
}
