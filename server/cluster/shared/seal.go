package shared

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// sealer encrypts under a secret. Each value has a key of its own, and is bound to its name.
type sealer struct{ secret []byte }

const saltSize = 16

func (s *sealer) cipher(salt []byte) cipher.AEAD {
	key, _ := hkdf.Key(sha256.New, s.secret, salt, "sandhub value", 32) // these fail only for other sizes
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (s *sealer) seal(name string, plain []byte) []byte {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	return s.cipher(salt).Seal(salt, nil, plain, []byte(name))
}

func (s *sealer) open(name string, sealed []byte) ([]byte, error) {
	if len(sealed) < saltSize {
		return nil, errors.New("it is too short")
	}
	return s.cipher(sealed[:saltSize]).Open(nil, nil, sealed[saltSize:], []byte(name))
}

// Hash turns any text into a key of a table, which tells nothing of it.
func (c *Conn) Hash(text string) string {
	mac := hmac.New(sha256.New, c.sealer.secret)
	mac.Write([]byte("key " + text))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// lock is the cluster's secret, sealed with the admin token. So a new token needs nothing else to be encrypted again.
type lock struct {
	// ID is the SHA-256 of the secret.
	ID     []byte `json:"id"`
	Sealed []byte `json:"sealed"`
}

const lockKey = "lock"

// ErrWrongToken is the error of Unlock for a token other than the cluster's.
var ErrWrongToken = errors.New("this hub's admin token is not the cluster's; give every node the same one, with SANDHUB_TOKEN. To change it, stop all nodes first")

// Unlock returns the cluster's secret and its id, and makes those if the cluster is new. With a secret from an earlier
// Unlock, and while the bucket of leases is empty, it makes the token the cluster's.
func (c *Conn) Unlock(ctx context.Context, state, leases *Bucket, token string, earlier []byte) (secret, id []byte, err error) {
	byToken := &sealer{[]byte(token)}
	for {
		var found lock
		value, revision, err := state.read(ctx, lockKey)
		if err != nil {
			return nil, nil, err
		}
		if value == nil {
			secret = []byte(rand.Text() + rand.Text())
		} else if err := json.Unmarshal(value, &found); err != nil {
			return nil, nil, err
		} else if secret, err = byToken.open(lockKey, found.Sealed); err == nil {
			c.sealer = &sealer{secret}
			return secret, found.ID, nil
		} else if secret = earlier; !bytes.Equal(idOf(earlier), found.ID) || !leases.isEmpty(ctx) {
			return nil, nil, ErrWrongToken
		}
		value, _ = json.Marshal(lock{ID: idOf(secret), Sealed: byToken.seal(lockKey, secret)}) // it holds only bytes
		if _, err := state.write(ctx, lockKey, value, revision); err != nil && !errors.Is(err, ErrConflict) {
			return nil, nil, err
		}
	}
}

func idOf(secret []byte) []byte {
	sum := sha256.Sum256(secret)
	return sum[:]
}

func (b *Bucket) isEmpty(ctx context.Context) bool {
	info, err := b.info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return false
	}
	for subject := range info.State.Subjects {
		if value, _, err := b.read(ctx, b.keyOf(subject)); value != nil || err != nil {
			return false
		}
	}
	return true
}
