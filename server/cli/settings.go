package cli

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"sandhub/session/wire"
)

type settingFlags struct {
	Network     []string          `env:"-" placeholder:"NETWORK" help:"none, public, host, or hosts to allow, with commas between them."`
	Env         []string          `short:"e" env:"-" sep:"none" placeholder:"NAME[=VALUE]" help:"A variable for every command. Can be repeated. An update replaces them all."`
	Secret      []string          `env:"-" sep:"none" placeholder:"NAME=HOST,..." help:"A secret for those hosts, whose value is that of your own variable NAME. Can be repeated. An update replaces them all."`
	Label       map[string]string `short:"l" env:"-" mapsep:"none" placeholder:"NAME=VALUE" help:"A label. Can be repeated. An update replaces them all."`
	DeleteAfter *time.Duration    `env:"-" help:"Delete the workspace after this long without activity; 0 means never."`
	IdleTimeout *time.Duration    `env:"-" help:"Pause after this long without activity; 0 means never."`
	MemoryMB    *int64            `name:"memory-mb" env:"-" help:"The most memory, in MiB; 0 is no limit."`
	CPUs        *float64          `name:"cpus" env:"-" help:"The most processor time, in cores; 0 is no limit."`
	PIDs        *int64            `name:"pids" env:"-" help:"The most processes and threads; 0 is no limit."`
	DiskMB      *int64            `name:"disk-mb" env:"-" help:"The most disk space, in MiB; 0 is no limit."`
	TmpMB       *int64            `name:"tmp-mb" env:"-" help:"The most disk space for /tmp and /var/tmp, in MiB; 0 is no limit."`
}

func (f settingFlags) settings() (settings wire.Settings, err error) {
	if len(f.Network) == 1 && slices.Contains([]string{"none", "public", "host"}, f.Network[0]) {
		settings.Network = &wire.Network{Mode: f.Network[0]}
	} else if f.Network != nil {
		settings.Network = &wire.Network{Hosts: f.Network}
	}
	if limits := (wire.Limits{MemoryMB: f.MemoryMB, CPUs: f.CPUs, PIDs: f.PIDs, DiskMB: f.DiskMB, TmpMB: f.TmpMB}); limits != (wire.Limits{}) {
		settings.Limits = &limits
	}
	if f.IdleTimeout != nil && *f.IdleTimeout < 0 || f.DeleteAfter != nil && *f.DeleteAfter < 0 {
		return settings, errors.New("--idle-timeout and --delete-after must be at least 0")
	}
	if f.IdleTimeout != nil {
		settings.IdleTimeoutMS = new(millis(*f.IdleTimeout))
	}
	if f.DeleteAfter != nil {
		settings.DeleteAfterMS = new(millis(*f.DeleteAfter))
	}
	if len(f.Label) > 0 {
		settings.Labels = f.Label
	}
	settings.Secrets, err = f.secrets()
	if err != nil {
		return settings, err
	}
	settings.Env, err = environment(f.Env)
	return settings, err
}

// secrets takes the values from the environment, since other users can read a command line.
func (f settingFlags) secrets() (map[string]wire.Secret, error) {
	if len(f.Secret) == 0 {
		return nil, nil
	}
	secrets := map[string]wire.Secret{}
	for _, given := range f.Secret {
		name, hosts, _ := strings.Cut(given, "=")
		if hosts == "" || os.Getenv(name) == "" {
			return nil, errors.New("--secret takes the name of a variable that you have exported, and its hosts, as in: API_KEY=… sandhub workspace create --secret API_KEY=api.example.com")
		}
		secrets[name] = wire.Secret{Value: os.Getenv(name), Hosts: strings.Split(hosts, ",")}
	}
	return secrets, nil
}
