// Package clock measures time limits with a clock that stands still while a sandbox is paused.
package clock

import (
	"context"
	"sync"
	"time"
)

// Clock is a clock that can be paused. The zero value is running. It is safe for concurrent use.
type Clock struct {
	mu sync.Mutex
	// pausedAt is zero while the clock runs. pausedFor is the length of all earlier pauses.
	pausedAt  time.Time
	pausedFor time.Duration
	// timers maps each timer that has not fired to the time, on this clock, at which it is due.
	timers map[*time.Timer]time.Time
}

// Now returns the real time, less all the time that the clock has been paused.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now()
}

// Until returns how long the clock must run to reach a time that is based on Now.
func (c *Clock) Until(due time.Time) time.Duration { return due.Sub(c.Now()) }

// now needs mu.
func (c *Clock) now() time.Time {
	if c.pausedAt.IsZero() {
		return time.Now().Add(-c.pausedFor)
	}
	return c.pausedAt.Add(-c.pausedFor)
}

// Pause stops the clock, unless it is paused.
func (c *Clock) Pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pausedAt.IsZero() {
		c.pausedAt = time.Now()
	}
}

// Resume lets a paused clock run on.
func (c *Clock) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pausedAt.IsZero() {
		return
	}
	c.pausedFor += time.Since(c.pausedAt)
	c.pausedAt = time.Time{}
	for timer, due := range c.timers {
		timer.Reset(due.Sub(c.now()))
	}
}

// AfterFunc calls f on a goroutine of its own once the clock has run for d, unless stop is called first.
func (c *Clock) AfterFunc(d time.Duration, f func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timers == nil {
		c.timers = map[*time.Timer]time.Time{}
	}
	due := c.now().Add(d)
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		c.mu.Lock()
		_, pending := c.timers[timer]
		fires := pending && !c.now().Before(due) // a timer that is early is set again by Resume
		if fires {
			delete(c.timers, timer)
		}
		c.mu.Unlock()
		if fires {
			f()
		}
	})
	c.timers[timer] = due
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		timer.Stop()
		delete(c.timers, timer)
	}
}

// After returns a channel that closes once the clock has run for d. The caller must call stop.
func (c *Clock) After(d time.Duration) (expired <-chan struct{}, stop func()) {
	channel := make(chan struct{})
	return channel, c.AfterFunc(d, func() { close(channel) })
}

// WithTimeout is context.WithTimeout on this clock. At the limit, the context's cause is context.DeadlineExceeded.
func (c *Clock) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := c.AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
