package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sandhub/hub"
	"sandhub/hub/sandbox"
	"sandhub/server"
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
	Sandbox     string        `default:"auto" enum:"auto,bwrap,none" help:"How commands are confined: ${enum}."`
	Mount       []string      `type:"path" sep:":" placeholder:"PATH" help:"A path of the host that sandboxes see too, read-only. Can be repeated."`
	IdleTimeout time.Duration `default:"15m" help:"Stop a workspace after this long without activity; 0 means never."`
	OutputMB    int64         `name:"output-mb" default:"256" help:"Memory for the kept output of all commands, in MiB."`
	FirstUID    int           `name:"first-uid" default:"1879048192" help:"As root, the first of the user ids that workspaces get."`
}

// Validate is called by kong.
func (c *serveCommand) Validate() error {
	if c.IdleTimeout < 0 || c.OutputMB < 32 || c.FirstUID < 1 {
		return errors.New("--idle-timeout must be at least 0, --output-mb at least 32, and --first-uid at least 1")
	}
	return nil
}

// Run is called by kong.
func (c *serveCommand) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the hub at once
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	h, err := hub.Open(hub.Config{
		DataDir: c.DataDir, Dir: c.Dir, Sandbox: sandbox.Backend(c.Sandbox), Mounts: c.Mount,
		IdleTimeout: c.IdleTimeout, OutputBudget: c.OutputMB << 20, FirstUID: c.FirstUID, Log: log,
	})
	if err != nil {
		return err
	}
	defer h.Close()
	welcome := banner{hub: h, token: c.Token}
	if c.Token == "" {
		welcome.tokenPath = filepath.Join(h.DataDir(), tokenFile)
		if welcome.token, err = keptToken(welcome.tokenPath); err != nil {
			return fmt.Errorf("keeping the token: %w", err)
		}
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	welcome.address = listener.Addr().(*net.TCPAddr)
	urlPath := filepath.Join(h.DataDir(), urlFile)
	if err := os.WriteFile(urlPath, []byte(welcome.url()+"\n"), 0o600); err != nil {
		log.Warn("the command line will not find this hub by itself", "error", err)
	}
	defer os.Remove(urlPath)
	welcome.print(os.Stdout)
	return server.Serve(ctx, listener, h, server.Config{Token: welcome.token, Log: log})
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
