package secret

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"
)

const (
	// clockSkew is how far back a certificate starts.
	clockSkew       = 24 * time.Hour
	authorityLife   = 10 * 365 * 24 * time.Hour
	certificateLife = 30 * 24 * time.Hour
)

// Authority issues the certificates that the proxy shows to sandboxes. Its key follows from the vault's, so
// a copy of its certificate stays valid across restarts.
type Authority struct {
	certificate  *x509.Certificate
	key, hostKey *ecdsa.PrivateKey
}

// Authority returns the hub's authority. Once it has returned, the files that TrustVariables names exist.
func (v *Vault) Authority() (*Authority, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.authority != nil {
		return v.authority, nil
	}
	seed, err := v.derive("authority")
	if err != nil {
		return nil, err
	}
	authority, err := newAuthority(seed)
	if err != nil {
		return nil, err
	}
	if err := writeTrust(v.trustDir, authority.certificate); err != nil {
		return nil, fmt.Errorf("writing the certificates that sandboxes trust: %w", err)
	}
	v.authority = authority
	return authority, nil
}

func newAuthority(seed []byte) (*Authority, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), seed)
	if err != nil {
		return nil, err
	}
	hostKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: fmt.Sprintf("sandhub proxy %.4x", sha256.Sum256(seed))},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	return &Authority{certificate: certificate, key: key, hostKey: hostKey}, err
}

// Issue returns a certificate for a host's name or address.
func (a *Authority) Issue(host string) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"sandhub proxy"}},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(certificateLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.hostKey.Public(), a.key)
	return tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: a.hostKey}, err
}
