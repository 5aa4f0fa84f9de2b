package shared

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Bucket is a key-value bucket. Its leader answers every read.
type Bucket struct {
	// TTL is how long a key lasts after its latest write. Zero is for ever.
	TTL    time.Duration
	conn   *Conn
	kv     jetstream.KeyValue
	mirror mirror
}

// Bucket opens a bucket. ttl applies only if it has to be made.
func (c *Conn) Bucket(ctx context.Context, name string, ttl time.Duration) (*Bucket, error) {
	stream, err := c.openStream(ctx, "KV_"+name, func(ctx context.Context) error {
		_, err := c.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, TTL: ttl, Replicas: c.replicas})
		return err
	})
	if err != nil {
		return nil, err
	}
	b := &Bucket{TTL: stream.CachedInfo().Config.MaxAge, conn: c, mirror: newMirror()}
	return b, c.retry(ctx, func(ctx context.Context) (err error) {
		b.kv, err = c.js.KeyValue(ctx, name)
		return err
	})
}

// read returns nil and a revision of 0 for a key that has no value.
func (b *Bucket) read(ctx context.Context, key string) (value []byte, revision uint64, _ error) {
	err := b.conn.retry(ctx, func(ctx context.Context) error {
		entry, err := b.kv.Get(ctx, key)
		if err == nil {
			value = entry.Value()
			revision = entry.Revision()
		}
		return err
	})
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	return value, revision, err
}

// write replaces a revision, or with a nil value deletes it. It returns ErrConflict also if an attempt of its own has succeeded unseen.
func (b *Bucket) write(ctx context.Context, key string, value []byte, revision uint64) (next uint64, _ error) {
	err := b.conn.retry(ctx, func(ctx context.Context) (err error) {
		switch {
		case value == nil:
			err = b.kv.Delete(ctx, key, jetstream.LastRevision(revision))
		case revision == 0:
			next, err = b.kv.Create(ctx, key, value)
		default:
			next, err = b.kv.Update(ctx, key, value, revision)
		}
		return err
	})
	return next, err
}

func (b *Bucket) info(ctx context.Context, options ...jetstream.StreamInfoOpt) (info *jetstream.StreamInfo, _ error) {
	err := b.conn.retry(ctx, func(ctx context.Context) error {
		stream, err := b.conn.js.Stream(ctx, "KV_"+b.kv.Bucket()) // a Stream is not safe for concurrent use
		if err != nil {
			return err
		}
		info = stream.CachedInfo()
		if len(options) > 0 {
			info, err = stream.Info(ctx, options...)
		}
		if err == nil && info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			return errors.New("it has no leader") // any replica then answers
		}
		return err
	})
	return info, err
}

func (b *Bucket) keyOf(subject string) string {
	return strings.TrimPrefix(subject, "$KV."+b.kv.Bucket()+".")
}

// Compact removes the marks of keys that were deleted long ago.
func (b *Bucket) Compact(ctx context.Context) error {
	return b.kv.PurgeDeletes(ctx, jetstream.DeleteMarkersOlderThan(time.Hour))
}
