// Package shared is what the nodes of a cluster keep in JetStream: tables, which each node mirrors in memory, and objects.
// It encrypts all of it, and retries while NATS elects a leader. It knows nothing of workspaces.
package shared

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sandhub/session/wire"
)

const (
	// Patience is how long an operation is tried. NATS takes up to 9 seconds to notice that a leader has died.
	Patience       = 15 * time.Second
	attemptTimeout = 2 * time.Second
	retryPause     = 50 * time.Millisecond
)

// Config says how to reach NATS.
type Config struct {
	// URL can be several, with commas between them.
	URL string
	// These name files, and may be empty.
	Credentials, CA, Cert, Key string
	// Replicas is how many servers keep each bucket. Zero is 3 if NATS is a cluster, and otherwise 1.
	Replicas int
}

// Conn is a connection to JetStream. It is safe for concurrent use once it has been unlocked.
type Conn struct {
	nats     *nats.Conn
	js       jetstream.JetStream
	replicas int
	log      *slog.Logger
	sealer   *sealer
	// life ends when the connection is closed, which then waits for tasks.
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup
}

// Connect fails at once if no server answers. Later it reconnects for ever. The caller must Close the connection.
func Connect(config Config, log *slog.Logger) (*Conn, error) {
	options := []nats.Option{
		nats.Name("sandhub"), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(2),
		nats.ReconnectBufSize(-1), // a write that its caller has given up on must not arrive later
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Debug("NATS reports an error", "error", err) }),
	}
	if config.Credentials != "" {
		options = append(options, nats.UserCredentials(config.Credentials))
	}
	if config.CA != "" {
		options = append(options, nats.RootCAs(config.CA))
	}
	if config.Cert != "" {
		options = append(options, nats.ClientCert(config.Cert, config.Key))
	}
	conn, err := nats.Connect(config.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS: %w; check --cluster, its credentials, and that the server runs", withoutURL(err))
	}
	c := &Conn{nats: conn, replicas: cmp.Or(config.Replicas, 1), log: log}
	if config.Replicas == 0 && conn.ConnectedClusterName() != "" {
		c.replicas = 3
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.js, _ = jetstream.New(conn) // it fails only for options
	if enabled, _ := conn.ConnectedServerJetStream(); !enabled {
		c.Close()
		return nil, errors.New("the NATS server has no JetStream; start it with -js")
	}
	return c, nil
}

// withoutURL keeps a password out of the log.
func withoutURL(err error) error {
	if strings.Contains(err.Error(), "@") {
		return errors.New("its address is not a URL such as nats://USER:PASSWORD@HOST:4222")
	}
	return err
}

// Close ends the mirrors.
func (c *Conn) Close() {
	c.end()
	c.nats.Close()
	c.tasks.Wait()
}

// LocalHost returns the address from which this machine reaches NATS.
func (c *Conn) LocalHost() string {
	host, _, _ := net.SplitHostPort(c.nats.LocalAddr())
	return host
}

// ErrConflict says that a key has changed since it was read.
var ErrConflict = errors.New("another node has changed it")

// retry repeats an operation until it has a definite result, or Patience is over.
func (c *Conn) retry(ctx context.Context, operation func(context.Context) error) error {
	for start := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := operation(attempt)
		cancel()
		switch {
		case err == nil || errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrBucketNotFound):
			return err
		case errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch):
			return ErrConflict
		case time.Since(start) > Patience || c.nats.IsClosed() || errors.Is(err, nats.ErrMaxPayload):
			return errUnavailable(err)
		}
		if err := Sleep(ctx, retryPause); err != nil {
			return err
		}
	}
}

func errUnavailable(cause error) error {
	return wire.Unavailable.Errorf("the cluster's NATS does not answer as it should (%v); check its servers and their disks, and call again", cause)
}

// Sleep returns the context's cause if that ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// openStream makes a bucket's stream if it is missing, and gives it enough replicas. It turns direct reads off, since
// any replica would answer those, even one that is behind.
func (c *Conn) openStream(ctx context.Context, name string, create func(context.Context) error) (stream jetstream.Stream, _ error) {
	err := c.retry(ctx, func(ctx context.Context) (err error) {
		stream, err = c.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			if err = create(ctx); err == nil {
				stream, err = c.js.Stream(ctx, name)
			}
		}
		if err != nil {
			return err
		}
		if config := stream.CachedInfo().Config; config.AllowDirect || config.Replicas < c.replicas {
			config.AllowDirect = false
			config.Replicas = max(config.Replicas, c.replicas)
			stream, err = c.js.UpdateStream(ctx, config)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("opening the stream %s with %d replicas: %w", name, c.replicas, err)
	}
	return stream, nil
}
