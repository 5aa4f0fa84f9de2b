package workspace

import (
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"sandhub/hub/egress"
	"sandhub/hub/process"
	"sandhub/hub/sandbox"
	"sandhub/hub/secret"
	"sandhub/session/wire"
)

const (
	maxSecrets     = 100
	maxSecretBytes = 16 << 10
)

// Secret is a secret as the hub keeps it, in memory and in the database.
type Secret struct {
	Encrypted []byte   `json:"encrypted"`
	Hosts     []string `json:"hosts"`
}

// encryptSecrets returns nil only if it is given nil. Its errors never have a value, since they are recorded.
func (s *Services) encryptSecrets(given map[string]wire.Secret) (map[string]Secret, error) {
	if given == nil {
		return nil, nil
	}
	secrets := map[string]Secret{}
	for name, plain := range given {
		plain.Value = strings.Trim(plain.Value, "\r\n\ufeff") // as a key comes from a file
		if err := checkSecret(name, plain); err != nil {
			return nil, err
		}
		encrypted, err := s.Vault.Encrypt(name, plain.Value)
		if err != nil {
			return nil, wire.Unavailable.Errorf("%v", err)
		}
		secrets[name] = Secret{Encrypted: encrypted, Hosts: plain.Hosts}
	}
	return secrets, nil
}

func checkSecret(name string, plain wire.Secret) error {
	if err := process.CheckEnv(map[string]string{name: ""}); err != nil {
		return err
	}
	switch {
	case plain.Value == "" || strings.ContainsFunc(plain.Value, unicode.IsControl):
		return wire.Invalid.Errorf("the secret %.100q is empty, or has a line end or another control character; its value must fit in an HTTP header", name)
	case len(plain.Value) > maxSecretBytes:
		return wire.Limit.Errorf("the secret %.100q is above the limit of 16 KiB; its value must fit in an HTTP header", name)
	}
	for i, host := range plain.Hosts {
		if egress.CheckHost(host) != nil {
			return wire.Invalid.Errorf("hosts[%d] of the secret %.100q is no host that the proxy reaches; give a name such as api.example.com or *.example.com, with no https:// and no path", i, name)
		}
	}
	return nil
}

// checkSecrets refuses secrets that no request could use.
func (s *Services) checkSecrets(settings Settings) error {
	switch {
	case len(settings.Secrets) == 0:
		return nil
	case len(settings.Secrets) > maxSecrets:
		return wire.Limit.Errorf("there are %d secrets, above the limit of %d; use fewer", len(settings.Secrets), maxSecrets)
	case !s.Launcher.Promises(sandbox.OwnNetwork):
		return wire.Invalid.Errorf("secrets need the hub's proxy, which the sandbox %s lacks; run the hub with bwrap", s.Launcher.Backend().Kind())
	case s.networkOf(settings).Mode == HostNetwork:
		return wire.Invalid.Errorf(`secrets need the hub's proxy, which the network "host" does not use; choose another network, or give "secrets": {}`)
	}
	return s.prepareTrust(settings)
}

// prepareTrust must succeed before a command gets the environment of these settings.
func (s *Services) prepareTrust(settings Settings) error {
	if len(settings.Secrets) == 0 {
		return nil
	}
	if _, err := s.Vault.Authority(); err != nil {
		return wire.Unavailable.Errorf("%v", err)
	}
	return nil
}

// variables returns env with the placeholders of the secrets on top.
func (s Settings) variables() map[string]string {
	env := union(s.Env, nil)
	for name := range s.Secrets {
		env[name] = secret.Placeholder(name)
	}
	return env
}

func (s Settings) secretHosts() map[string][]string {
	hosts := map[string][]string{}
	for name, kept := range s.Secrets {
		hosts[name] = kept.Hosts
	}
	return hosts
}

func (w *Workspace) secretsForProxy() (secrets []egress.Secret) {
	all := w.Settings().Secrets
	for _, name := range slices.Sorted(maps.Keys(all)) {
		value := func() (string, error) { return w.services.Vault.Decrypt(name, all[name].Encrypted) }
		secrets = append(secrets, egress.Secret{Name: name, Placeholder: secret.Placeholder(name), Hosts: all[name].Hosts, Value: value})
	}
	return secrets
}

func (s *Services) issueCertificate(host string) (tls.Certificate, error) {
	authority, err := s.Vault.Authority()
	if err != nil {
		return tls.Certificate{}, err
	}
	return authority.Issue(host)
}

func (w *Workspace) reportSecrets(names []string, method, host string) {
	summary := fmt.Sprintf("%s in a %.20s request to %s", strings.Join(names, ", "), method, host)
	w.Feed.Publish(wire.Activity{Kind: "secret", State: "used", Secrets: names, Call: wire.Call{Summary: summary}})
}
