// Package client calls a hub from Go. Each tool is a constant of type [Tool], whose arguments and
// result are types of package wire.
//
// It guarantees that
//   - a call runs at most once, however often its connection breaks;
//   - a stream gives each byte once and in order, or a [wire.Gap] for what the hub no longer has;
//   - ending a call's context ends the call on the hub;
//   - a slow reader slows only its own call, since each running call has a connection to itself.
//
// What the hub refuses is a *[wire.Error]. A command that fails is a result.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"sandhub/session/wire"
)

const maxIdleLinks = 8

var (
	// ErrUnreachable is wrapped by the error of a hub that does not answer. A call that fails with it may have run.
	ErrUnreachable = errors.New("cannot reach the hub")
	// ErrClosed is the error of calls that Close has ended, and of those made after it.
	ErrClosed = errors.New("the client is closed")
)

// Config says which hub to call.
type Config struct {
	// URL is the hub's address, such as http://127.0.0.1:7788.
	URL   string
	Token string
	// Workspace and Tree are for calls that name none. By default they are the token's.
	Workspace, Tree string
	// Patience is how long a call tries to get its connection back: 30 seconds by default.
	Patience time.Duration
	// Transport makes the connections. Set it to trust a private certificate.
	Transport http.RoundTripper
}

// Client is safe for concurrent use.
type Client struct {
	config    Config
	base      string
	web       *http.Client
	pingEvery time.Duration
	ctx       context.Context
	stop      context.CancelFunc
	calls     sync.WaitGroup

	mu   sync.Mutex
	idle []*link
}

// Dial connects to a hub, and fails at once if there is none or it refuses the token. ctx covers only this.
func Dial(ctx context.Context, config Config) (*Client, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" || address.RawQuery != "" || address.User != nil {
		return nil, errors.New("a hub's URL looks like http://HOST:PORT or https://HOST, and the token is given apart from it")
	}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, errors.New("the token has a line end or another control character in it; give it without")
	}
	address.Fragment = ""
	config.Patience = cmp.Or(config.Patience, 30*time.Second)
	c := &Client{config: config, base: strings.TrimRight(address.String(), "/"), pingEvery: 15 * time.Second}
	c.web = &http.Client{Transport: config.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if config.Transport == nil {
		c.web.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	first, err := c.dial(ctx)
	if err != nil {
		c.Close()
		return nil, err
	}
	c.keep(first)
	return c, nil
}

// Close cancels the calls that are running, and waits for them, so it must not be called from the
// loop over a stream's events. Detached processes and kernels live on.
func (c *Client) Close() {
	c.mu.Lock()
	c.stop()
	idle := c.idle
	c.idle = nil
	c.mu.Unlock()
	for _, l := range idle {
		l.close()
	}
	c.calls.Wait()
	if c.config.Transport == nil {
		c.web.CloseIdleConnections()
	}
}

// enter returns a context that Close also ends. Close waits until leave is called.
func (c *Client) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, nil, ErrClosed
	}
	c.calls.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(c.ctx, func() { cancel(ErrClosed) })
	return ctx, func() { unhook(); cancel(nil); c.calls.Done() }, nil
}

// take returns a link that no call is using. It may have broken meanwhile.
func (c *Client) take(ctx context.Context) (*link, error) {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		defer c.mu.Unlock()
		l := c.idle[last]
		c.idle = c.idle[:last]
		return l, nil
	}
	c.mu.Unlock()
	return c.dial(ctx)
}

// keep takes back a link whose call has been answered.
func (c *Client) keep(l *link) {
	c.mu.Lock()
	wanted := c.ctx.Err() == nil && len(c.idle) < maxIdleLinks
	if wanted {
		c.idle = append(c.idle, l)
	}
	c.mu.Unlock()
	if !wanted {
		l.close()
	}
}

func (c *Client) header() http.Header {
	return http.Header{"Authorization": {"Bearer " + c.config.Token}}
}

func (c *Client) unreachable(cause error) error {
	if request, ok := errors.AsType[*url.Error](cause); ok {
		cause = request.Err
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.base, cause)
}

// refusal returns the error in an HTTP response.
func (c *Client) refusal(response *http.Response) error {
	var answer wire.Answer
	if response.Body != nil && json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer) == nil && answer.Error != nil {
		return answer.Error
	}
	return c.unreachable(fmt.Errorf("something else answers there, with the status %d", response.StatusCode))
}
