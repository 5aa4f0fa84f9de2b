// Package client calls a hub from Go. Each tool is a constant of type [Tool], whose arguments and
// result are types of package wire.
//
// It guarantees that
//   - a call runs at most once, however often its connection breaks;
//   - a stream delivers each byte once and in order, or a [wire.Gap] for bytes that the hub no longer has;
//   - ending a call's context ends the call on the hub;
//   - a slow reader slows only its own call, since each running call has a connection to itself.
//
// An error from the hub is a *[wire.Error]. A command that fails is a result, not an error.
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
	// ErrUnreachable is wrapped in the error when the hub does not answer. A call that fails with it may have run.
	ErrUnreachable = errors.New("cannot reach the hub")
	// ErrClosed is the error of calls that Close cancelled, and of calls made after Close.
	ErrClosed = errors.New("the client is closed")
)

// Config says which hub to call.
type Config struct {
	// URL is the hub's address, such as http://127.0.0.1:7788.
	URL   string
	Token string
	// Workspace and Tree are the defaults for calls that name none. If they are empty, the token's defaults apply.
	Workspace, Tree string
	// Patience is how long a call keeps trying to reconnect. The default is 30 seconds.
	Patience time.Duration
	// Transport makes the connections. Set it to trust a private certificate.
	Transport http.RoundTripper
}

// Client is safe for concurrent use.
type Client struct {
	config     Config
	base       string
	httpClient *http.Client
	pingEvery  time.Duration
	ctx        context.Context
	stop       context.CancelFunc
	calls      sync.WaitGroup

	mu   sync.Mutex
	idle []*link
}

// Dial connects to a hub. It fails at once if the hub is unreachable or refuses the token. ctx applies
// only to Dial itself.
func Dial(ctx context.Context, config Config) (*Client, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" || address.RawQuery != "" || address.User != nil {
		return nil, errors.New("a hub's URL looks like http://HOST:PORT or https://HOST, and the token is given separately")
	}
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, errors.New("the token has a line end or another control character in it; remove that character")
	}
	address.Fragment = ""
	config.Patience = cmp.Or(config.Patience, 30*time.Second)
	c := &Client{config: config, base: strings.TrimRight(address.String(), "/"), pingEvery: 15 * time.Second}
	c.httpClient = &http.Client{Transport: config.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if config.Transport == nil {
		c.httpClient.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	first, err := c.dial(ctx)
	if err != nil {
		c.Close()
		return nil, err
	}
	c.releaseLink(first)
	return c, nil
}

// Close cancels the running calls and waits for them, so it must not be called from the loop over a
// stream's events. Detached processes and kernels keep running.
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
		c.httpClient.CloseIdleConnections()
	}
}

// enter registers a call, and returns a context that Close also cancels. Close waits until leave is called.
func (c *Client) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, nil, ErrClosed
	}
	c.calls.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(c.ctx, func() { cancel(ErrClosed) })
	leave = func() {
		unhook()
		cancel(nil)
		c.calls.Done()
	}
	return ctx, leave, nil
}

// acquireLink returns an idle link, or dials a new one. An idle link may have broken since its last use.
func (c *Client) acquireLink(ctx context.Context) (*link, error) {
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

// releaseLink returns a link to the idle pool, after its call has been answered.
func (c *Client) releaseLink(l *link) {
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
