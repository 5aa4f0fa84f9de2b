package secret

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

// The files that make programs trust the authority. Most programs take one list in place of their own, so
// the last two also have the host's authorities.
const (
	authorityFile = "authority.pem"
	bundleFile    = "authorities.pem"
	javaFile      = "authorities.jks"
)

// hostBundles are where Debian, Fedora, SUSE and Alpine keep the authorities that the host trusts.
var hostBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// TrustVariables returns the variables and the option for Java that make programs trust the authority.
// dir is where a sandbox sees the vault's trustDir.
func TrustVariables(dir string) (env map[string]string, javaOption string) {
	env = map[string]string{"NODE_EXTRA_CA_CERTS": filepath.Join(dir, authorityFile)}
	for _, name := range []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
		"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "DENO_CERT",
	} {
		env[name] = filepath.Join(dir, bundleFile)
	}
	return env, "-Djavax.net.ssl.trustStore=" + filepath.Join(dir, javaFile)
}

func hostAuthorities() (certificates [][]byte) {
	for _, path := range hostBundles {
		content, _ := os.ReadFile(path) // a host has only some of them
		for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				certificates = append(certificates, block.Bytes)
			}
		}
		if certificates != nil {
			break
		}
	}
	return certificates
}

func encodePEM(certificate []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}

func writeTrust(dir string, authority *x509.Certificate) error {
	var bundle []byte
	store := keystore.New()
	for i, certificate := range append(hostAuthorities(), authority.Raw) {
		bundle = append(bundle, encodePEM(certificate)...)
		entry := keystore.TrustedCertificateEntry{CreationTime: authority.NotBefore, Certificate: keystore.Certificate{Type: "X.509", Content: certificate}}
		if err := store.SetTrustedCertificateEntry(strconv.Itoa(i), entry); err != nil {
			return err
		}
	}
	var java bytes.Buffer
	if err := store.Store(&java, []byte("changeit")); err != nil { // Java's customary password, which it needs only to check the file
		return err
	}
	var err error
	for name, content := range map[string][]byte{authorityFile: encodePEM(authority.Raw), bundleFile: bundle, javaFile: java.Bytes()} {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o644), os.Chmod(path, 0o644))
	}
	return err
}
