package cli

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/coreos/go-systemd/v22/daemon"

	"sandhub/hub"
	"sandhub/hub/sandbox"
	"sandhub/hub/secret"
	"sandhub/hub/volume/container"
	"sandhub/hub/volume/image"
	"sandhub/hub/workspace"
	"sandhub/server"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

// The files in the data directory through which local clients find a hub.
const (
	// tokenFile holds the admin token, unless a flag gives one.
	tokenFile = "token"
	// urlFile holds the address of the running hub. A hub that was killed leaves it behind.
	urlFile = "url"
)

type serveCommand struct {
	Listen      string        `default:"127.0.0.1:7788" help:"Address to serve on."`
	DataDir     string        `default:"${data_dir}" type:"path" help:"Where the database and the workspaces live; one hub at a time."`
	Token       string        `help:"The admin token. By default one is made, and kept in the data directory."`
	Dir         string        `type:"path" help:"An existing directory for the default workspace to work in."`
	IdleTimeout time.Duration `default:"15m" help:"Pause a workspace after this long without activity; 0 means never."`
	LogFormat   string        `default:"text" enum:"text,json" help:"The log's format: ${enum}."`

	Sandbox    string   `group:"Confinement" default:"auto" enum:"auto,bwrap,landlock,none" help:"How commands are confined: ${enum}."`
	Mount      []string `group:"Confinement" type:"path" sep:":" placeholder:"PATH" help:"A path of the host that sandboxes see too, read-only. Can be repeated."`
	Network    []string `group:"Confinement" placeholder:"public" help:"The network of workspaces: none, public, host, or a list of hosts."`
	Policy     string   `group:"Confinement" type:"path" help:"A YAML file of allowed and denied programs."`
	SecretsKey string   `group:"Confinement" type:"path" placeholder:"FILE" help:"A file of at least 32 random bytes, with which secrets are encrypted. By default one is made in the data directory."`
	FirstUID   int      `group:"Confinement" name:"first-uid" default:"1879048192" help:"As root, the first of the user ids that workspaces get."`

	MemoryMB       *int64   `group:"Limits" name:"memory-mb" placeholder:"4096" help:"Memory of a workspace, in MiB; 0 is no limit."`
	CPUs           *float64 `group:"Limits" name:"cpus" placeholder:"ALL" help:"Processor time of a workspace, in cores."`
	PIDs           *int64   `group:"Limits" name:"pids" placeholder:"2048" help:"Processes and threads of a workspace; 0 is no limit."`
	DiskMB         *int64   `group:"Limits" name:"disk-mb" placeholder:"0" help:"Files of a workspace, in MiB; 0 is no limit."`
	TmpMB          *int64   `group:"Limits" name:"tmp-mb" placeholder:"2048" help:"Files in /tmp and /var/tmp of a workspace, in MiB; 0 is no limit."`
	OutputMB       int64    `group:"Limits" name:"output-mb" default:"256" help:"Memory for the kept output of all commands, in MiB."`
	RecordsMB      int64    `group:"Limits" name:"records-mb" default:"64" help:"Disk space for the records of one workspace's calls, in MiB; 0 keeps none."`
	MaxSnapshots   int      `group:"Limits" default:"100" help:"Snapshots that one workspace can have; 0 is any number."`
	MaxImageMB     int64    `group:"Limits" name:"max-image-mb" default:"32768" help:"What the layers of one image can hold, in MiB."`
	MaxSessions    int      `group:"Limits" default:"10000" help:"WebSockets that can be open at once; 0 is any number."`
	MaxRunning     int      `group:"Limits" default:"1000" help:"Workspaces that can run at once; 0 is any number. At the limit, the longest idle is paused."`
	PausedMemoryMB *int64   `group:"Limits" name:"paused-memory-mb" placeholder:"HALF" help:"Memory of all paused workspaces, in MiB; by default half of what the hub may use. Past it, the longest idle are stopped."`

	TLSCert       string   `group:"Serving" name:"tls-cert" type:"path" and:"tls" help:"A certificate chain in PEM, to serve HTTPS."`
	TLSKey        string   `group:"Serving" name:"tls-key" type:"path" and:"tls" help:"Its private key."`
	AllowOrigin   []string `group:"Serving" placeholder:"ORIGIN" help:"A web origin whose pages may call the hub with a scoped token. Can be repeated."`
	PreviewDomain string   `group:"Serving" default:"localhost" help:"The domain under which each port of a workspace gets a host name; it may have a scheme and a port."`

	clusterFlags `group:"Cluster"`

	ContainerBuilds  bool   `group:"Containers" help:"Offer container_build and container_push, which run buildah outside the sandbox."`
	Registry         string `group:"Containers" placeholder:"PREFIX" help:"What every tag must start with, such as registry.example.com/team."`
	RegistryAuth     string `group:"Containers" type:"path" placeholder:"FILE" help:"Credentials for pulls and builds, as docker login or buildah login --authfile writes them."`
	RegistryInsecure bool   `group:"Containers" help:"Allow registries without TLS."`
	BuildNetwork     bool   `group:"Containers" help:"Give the steps of a build the network."`
}

// Validate is called by kong.
func (c *serveCommand) Validate() error {
	switch {
	case c.IdleTimeout < 0 || c.MaxSessions < 0 || c.MaxRunning < 0 || c.MaxSnapshots < 0:
		return errors.New("--idle-timeout, --max-sessions, --max-running and --max-snapshots cannot be negative")
	case c.RecordsMB < 0 || c.RecordsMB > 1<<40:
		return errors.New("--records-mb is a number of MiB, or 0 to keep no records")
	case c.MaxImageMB < 1 || c.MaxImageMB > 1<<40:
		return errors.New("--max-image-mb is a number of MiB, at least 1")
	case c.PausedMemoryMB != nil && (*c.PausedMemoryMB < 0 || *c.PausedMemoryMB > 1<<40):
		return errors.New("--paused-memory-mb is a number of MiB, or 0 to stop every idle workspace")
	case c.OutputMB < 32 || c.FirstUID < 1:
		return errors.New("--output-mb is at least 32, and --first-uid at least 1")
	case !regexp.MustCompile(`^(https?://)?[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?$`).MatchString(c.PreviewDomain):
		return errors.New("--preview-domain is a domain, such as preview.example.com or https://preview.example.com")
	}
	return c.checkCluster()
}

// Run is called by kong.
func (c *serveCommand) Run() error {
	hide("--token", &c.Token)
	if strings.Contains(c.Cluster, "@") {
		hide("--cluster", &c.Cluster)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)                            // a second signal ends the hub at once
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a log that nobody reads any more does not
	config, err := c.serverConfig()
	if err != nil {
		return err
	}
	if _, err := secret.ReadKey(c.SecretsKey); c.SecretsKey != "" && err != nil {
		return fmt.Errorf("--secrets-key: %w", err)
	}
	hubConfig := c.hubConfig(config.Log)
	if c.Cluster != "" {
		config.Cluster = c.newNode(config.Log)
		hubConfig.Cluster = config.Cluster
	}
	h, err := hub.Open(hubConfig)
	if err != nil {
		return err
	}
	defer h.Close()
	welcome := banner{hub: h, secure: config.TLS != nil}
	if c.Token == "" {
		welcome.tokenPath = filepath.Join(h.DataDir(), tokenFile)
		if config.Token, err = keptToken(welcome.tokenPath); err != nil {
			return fmt.Errorf("keeping the token: %w", err)
		}
	}
	if c.ContainerBuilds {
		if config.Builder, err = h.NewBuilder(container.Config{Registry: c.Registry, AuthFile: c.RegistryAuth, Insecure: c.RegistryInsecure, Network: c.BuildNetwork}); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	welcome.address = listener.Addr().(*net.TCPAddr)
	welcome.token = config.Token
	urlPath := filepath.Join(h.DataDir(), urlFile)
	if err := os.WriteFile(urlPath, []byte(welcome.url()+"\n"), 0o600); err != nil {
		config.Log.Warn("the command line will find this hub only at the default address, or through SANDHUB_URL", "error", err)
		_ = os.Remove(urlPath)
	}
	defer os.Remove(urlPath)
	config.Ready = func() {
		welcome.print(os.Stdout)
		if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
			config.Log.Warn("systemd has not been told that the hub is ready", "error", err)
		}
	}
	return server.Serve(ctx, listener, h, config)
}

// hide wipes a flag's value from this process's command line, which other processes can read.
func hide(flag string, value *string) {
	*value = strings.Clone(*value)
	size := len(*value)
	for i, argument := range os.Args {
		if size > 0 && (argument == flag+"="+*value || argument == *value && os.Args[max(i, 1)-1] == flag) {
			// On Linux, os.Args points into the very memory that /proc shows.
			copy(unsafe.Slice(unsafe.StringData(argument), len(argument))[len(argument)-size:], strings.Repeat("x", size))
		}
	}
}

func (c *serveCommand) hubConfig(log *slog.Logger) hub.Config {
	config := hub.Config{
		DataDir: c.DataDir, Dir: c.Dir, Sandbox: sandbox.Kind(c.Sandbox), Mounts: c.Mount, IdleTimeout: c.IdleTimeout,
		OutputBudget: c.OutputMB << 20, FirstUID: c.FirstUID, MaxRunning: c.MaxRunning, PausedMemoryMB: c.PausedMemoryMB, SecretsKey: c.SecretsKey, Log: log,
		Limits: wire.Limits{MemoryMB: c.MemoryMB, CPUs: c.CPUs, PIDs: c.PIDs, DiskMB: c.DiskMB, TmpMB: c.TmpMB},
		Images: image.Config{AuthFile: c.RegistryAuth, Insecure: c.RegistryInsecure, MaxMB: c.MaxImageMB}, MaxSnapshots: c.MaxSnapshots, RecordsMB: &c.RecordsMB,
	}
	if len(c.Network) == 1 && workspace.IsNetworkMode(c.Network[0]) {
		config.Network = &wire.Network{Mode: c.Network[0]}
	} else if len(c.Network) > 0 {
		config.Network = &wire.Network{Hosts: c.Network}
	}
	for _, path := range []string{c.RegistryAuth, c.TLSKey, c.SecretsKey, c.ClusterCreds, c.ClusterKey} {
		if path != "" {
			config.Secrets = append(config.Secrets, path)
		}
	}
	return config
}

func (c *serveCommand) serverConfig() (server.Config, error) {
	config := server.Config{Token: c.Token, PreviewDomain: c.PreviewDomain, MaxSessions: c.MaxSessions, Log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	if c.LogFormat == "json" {
		config.Log = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	for _, given := range c.AllowOrigin {
		origin, err := server.ParseOrigin(given)
		if err != nil {
			return config, fmt.Errorf("--allow-origin: %w", err)
		}
		config.Origins = append(config.Origins, origin)
	}
	if c.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return config, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if c.Policy == "" {
		return config, nil
	}
	file, err := os.Open(c.Policy)
	if err != nil {
		return config, fmt.Errorf("--policy: %w", err)
	}
	defer file.Close()
	if config.Policy, err = guard.ReadPolicy(file); err != nil {
		return config, fmt.Errorf("the policy %s: %w", c.Policy, err)
	}
	return config, nil
}

// keptToken reads the token at path, or makes one there.
func keptToken(path string) (string, error) {
	kept, err := os.ReadFile(path)
	if token := strings.TrimSpace(string(kept)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token := rand.Text()
	return token, os.WriteFile(path, []byte(token+"\n"), 0o600)
}
