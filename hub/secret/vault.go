// Package secret keeps the values of secrets encrypted, and has the certificate authority with which the proxy reads
// the requests that may carry them. Both come from one key, which is not in the database.
package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
)

const minKeyLength = 32

// Placeholder is what commands see in place of the secret with a name. It depends on nothing else, so
// one that a kernel or a file has kept stays valid after an update, and in a branch.
func Placeholder(name string) string {
	hash := sha256.Sum256([]byte(name))
	return "sandhub-secret-" + hex.EncodeToString(hash[:12])
}

// Vault encrypts and decrypts values. It touches no file until it is first used. It is safe for concurrent use.
type Vault struct {
	keyFile, trustDir string

	mu        sync.Mutex
	key       []byte
	authority *Authority
}

// NewVault returns the vault whose key is in keyFile. trustDir is where Authority writes what sandboxes must trust.
func NewVault(keyFile, trustDir string) *Vault { return &Vault{keyFile: keyFile, trustDir: trustDir} }

// ReadKey returns the key in a file.
func ReadKey(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	key := bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff")))
	if err == nil && len(key) < minKeyLength {
		err = fmt.Errorf("%s has fewer than %d bytes; fill it with the output of: openssl rand -hex 32", path, minKeyLength)
	}
	return key, err
}

// derive returns the key for one purpose. It makes the key file if there is none. It needs mu.
func (v *Vault) derive(purpose string) ([]byte, error) {
	if v.key == nil {
		key, err := ReadKey(v.keyFile)
		if errors.Is(err, fs.ErrNotExist) {
			key = []byte(rand.Text() + rand.Text())
			err = writeDurably(v.keyFile, append(key, '\n'))
		}
		if err != nil {
			return nil, fmt.Errorf("the key of the hub's secrets cannot be used: %w", err)
		}
		v.key = key
	}
	return hkdf.Key(sha256.New, v.key, nil, purpose, 32)
}

// writeDurably puts a whole file in place, which is on the disk before anything depends on it.
func writeDurably(path string, content []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (v *Vault) cipher() (cipher.AEAD, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	key, err := v.derive("values")
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Encrypt returns the form in which the value of the secret with a name is kept.
func (v *Vault) Encrypt(name, value string) ([]byte, error) {
	aead, err := v.cipher()
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, []byte(value), []byte(name)), nil
}

// Decrypt reverses Encrypt.
func (v *Vault) Decrypt(name string, encrypted []byte) (string, error) {
	aead, err := v.cipher()
	if err != nil {
		return "", err
	}
	value, err := aead.Open(nil, nil, encrypted, []byte(name))
	if err != nil {
		return "", fmt.Errorf("the secret %s was encrypted with another key; set it again with workspace_update, or restart the hub with its earlier key", name)
	}
	return string(value), nil
}
