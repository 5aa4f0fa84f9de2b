package shared

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"sandhub/session/wire"
)

const (
	maxObject = 1 << 30
	// slowestRate is in bytes a second. A read that is slower is taken for one whose server has died.
	slowestRate = 1 << 20
)

// Objects is an object store. It is safe for concurrent use.
type Objects struct {
	conn  *Conn
	name  string
	store jetstream.ObjectStore
}

// Objects opens an object store.
func (c *Conn) Objects(ctx context.Context, name string) (*Objects, error) {
	_, err := c.openStream(ctx, "OBJ_"+name, func(ctx context.Context) error {
		_, err := c.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, Replicas: c.replicas})
		return err
	})
	if err != nil {
		return nil, err
	}
	o := &Objects{conn: c, name: name}
	return o, c.retry(ctx, func(ctx context.Context) (err error) {
		o.store, err = c.js.ObjectStore(ctx, name)
		return err
	})
}

// Put stores data under a new name that starts with prefix.
func (o *Objects) Put(ctx context.Context, prefix string, data []byte) (name string, _ error) {
	if len(data) > maxObject {
		return "", wire.Limit.Errorf("the list of files is above the limit of 1 GiB; remove some")
	}
	compressed := s2.Encode(nil, data)
	err := o.conn.retry(ctx, func(context.Context) error { // with no deadline, the library times each chunk
		name = prefix + rand.Text()[:12]
		_, err := o.store.Put(ctx, jetstream.ObjectMeta{Name: name}, bytes.NewReader(o.conn.sealer.seal(name, compressed)))
		return err
	})
	return name, err
}

// Get returns an object's data.
func (o *Objects) Get(ctx context.Context, name string) ([]byte, error) {
	var sealed []byte
	var missing bool
	err := o.conn.retry(ctx, func(attempt context.Context) error {
		info, err := o.store.GetInfo(attempt, name)
		if missing = errors.Is(err, jetstream.ErrObjectNotFound) || err == nil && info.Size > 2*maxObject; missing {
			return nil
		}
		if err == nil {
			sealed, err = o.read(ctx, info)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	compressed, err := o.conn.sealer.open(name, sealed)
	if size, _ := s2.DecodedLen(compressed); missing || err != nil || size > maxObject {
		return nil, wire.Unavailable.Errorf("the object %.100q in the cluster's NATS is missing or damaged", name)
	}
	return s2.Decode(nil, compressed)
}

func (o *Objects) read(ctx context.Context, info *jetstream.ObjectInfo) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*attemptTimeout+time.Duration(info.Size/slowestRate)*time.Second)
	defer cancel()
	object, err := o.store.Get(ctx, info.Name)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(io.LimitReader(object, 2*maxObject))
}

// List returns when each object was stored, by its name.
func (o *Objects) List(ctx context.Context) (map[string]time.Time, error) {
	infos, err := o.store.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		err = nil
	}
	stored := map[string]time.Time{}
	for _, info := range infos {
		stored[info.Name] = info.ModTime
	}
	return stored, err
}

// Delete removes an object, and also the mark that the library leaves in its place.
func (o *Objects) Delete(ctx context.Context, name string) error {
	if err := o.store.Delete(ctx, name); err != nil {
		return err
	}
	stream, err := o.conn.js.Stream(ctx, "OBJ_"+o.name)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(o.infoSubject(name)))
}

// An object is its chunks on one subject, and then its description on another.
func (o *Objects) chunkSubject(id string) string { return "$O." + o.name + ".C." + id }

func (o *Objects) infoSubject(name string) string {
	return "$O." + o.name + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// RemoveUnfinished removes the chunks of uploads that were cut off before a time.
func (o *Objects) RemoveUnfinished(ctx context.Context, before time.Time) error {
	stream, err := o.conn.js.Stream(ctx, "OBJ_"+o.name)
	if err != nil {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return err
	}
	objects, err := o.store.List(ctx, jetstream.ListObjectsShowDeleted())
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return err
	}
	unclaimed := info.State.Subjects
	for _, object := range objects {
		delete(unclaimed, o.infoSubject(object.Name))
		delete(unclaimed, o.chunkSubject(object.NUID))
	}
	for subject := range unclaimed {
		if !strings.HasPrefix(subject, o.chunkSubject("")) {
			return nil // the list lacks an object, whose chunks would pass for unfinished ones
		}
	}
	for subject := range unclaimed {
		last, err := stream.GetLastMsgForSubject(ctx, subject)
		if err == nil && last.Time.Before(before) {
			err = stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
	}
	return nil
}
