package workspace

import (
	"sync"

	"sandhub/session/wire"
)

// Capacity counts the hub's running workspaces, and enforces --max-running. Only state machines change it.
type Capacity struct {
	// Max is how many workspaces can run at once. Zero is any number.
	Max int

	mu      sync.Mutex
	running int
}

// Running returns how many workspaces are starting or running.
func (c *Capacity) Running() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running
}

func (c *Capacity) take() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Max > 0 && c.running >= c.Max {
		return wire.Limit.Errorf("%d workspaces are running, which is the hub's limit; stop one with workspace_stop, or raise --max-running", c.Max)
	}
	c.running++
	return nil
}

func (c *Capacity) free() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running--
}
