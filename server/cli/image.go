package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type imageCommand struct {
	List   imageList   `cmd:"" default:"withargs" help:"List the images."`
	Pull   imagePull   `cmd:"" help:"Get the latest version of an image, and print its digest."`
	Delete imageDelete `cmd:"" help:"Delete an image that no workspace and no snapshot has."`
}

type imageList struct {
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *imageList) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		list, err := client.ImageList.Call(ctx, hub, wire.None{})
		if err != nil {
			return err
		}
		rows := [][]string{{"IMAGE", "DIGEST", "SIZE", "PULLED"}}
		for _, image := range list.Images {
			rows = append(rows, []string{image.Image, fmt.Sprintf("%.19s", image.Digest), sizeText(float64(image.Size)), localTime(image.PulledAt)})
		}
		return c.show(list, rows...)
	})
}

type imagePull struct {
	Image string `arg:"" help:"A reference such as python:3.12-slim, or docker-archive:PATH or oci:PATH."`
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *imagePull) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		image, err := showingPull(client.ImagePull.Stream(ctx, hub, wire.ImageRef{Image: withAbsolutePath(c.Image)}))
		if err != nil {
			return err
		}
		return c.show(image, []string{image.Digest})
	})
}

type imageDelete struct {
	Image string `arg:"" help:"Its reference or its id."`
	hubFlags
}

// Run is called by kong.
func (c *imageDelete) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		_, err := client.ImageDelete.Call(ctx, hub, wire.ImageRef{Image: withAbsolutePath(c.Image)})
		return err
	})
}

// withAbsolutePath lets the path in a reference be relative to this program's directory.
func withAbsolutePath(reference string) string {
	for _, kind := range []string{"docker-archive:", "oci:"} {
		if path, found := strings.CutPrefix(reference, kind); found && !filepath.IsAbs(path) {
			dir, _ := os.Getwd() // without it, the hub refuses the path
			return kind + filepath.Join(dir, path)
		}
	}
	return reference
}

// showingPull makes a call, and shows on a terminal how far its pull has come.
func showingPull[R any](call *client.Stream[R]) (R, error) {
	shown := false
	for event := range call.Events() {
		progress, isProgress := event.(wire.Progress)
		if !isProgress || !isTerminal(os.Stderr) {
			continue
		}
		line := fmt.Sprintf("layer %d of %d: %s", progress.Layer, progress.Layers, sizeText(float64(progress.Bytes)))
		if progress.Total > 0 {
			line += " of " + sizeText(float64(progress.Total))
		}
		fmt.Fprintf(os.Stderr, "\r%s\x1b[K", line)
		shown = true
	}
	if shown {
		fmt.Fprintln(os.Stderr)
	}
	return call.Result()
}
