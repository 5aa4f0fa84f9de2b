package client

import "time"

// PingEvery changes how soon new connections are found to be silent, and closes those that are idle.
func (c *Client) PingEvery(every time.Duration) {
	for _, l := range c.idle {
		l.close()
	}
	c.pingEvery = every
	c.idle = nil
}
