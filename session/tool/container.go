package tool

import (
	"cmp"
	"context"
	"path"
	"time"

	"sandhub/hub/volume/container"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const pushTimeout = 10 * time.Minute

func containerTools() []*call.Tool {
	return []*call.Tool{
		call.Define("container_build", call.Admin|call.NeedsBuilder, buildContainer, "Builds a container image from a Dockerfile in the tree, with buildah, outside the sandbox. "+
			"A hub offers it only with --container-builds."),
		call.Define("container_push", call.Admin|call.NeedsBuilder, pushContainer, "Pushes an image that container_build made to the operator's registry."),
	}
}

func buildContainer(ctx context.Context, c *call.Call, args wire.ContainerBuild) (wire.Container, error) {
	builder := c.Router.Builder
	if err := builder.CheckTag(args.Tag); err != nil {
		return wire.Container{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, milliseconds(args.TimeoutMS))
	defer cancel()
	found, err := readFiles(ctx, c, wire.Read{Paths: []string{cmp.Or(args.Dockerfile, path.Join(args.Context, "Dockerfile"))}})
	if err != nil {
		return wire.Container{}, err
	}
	dockerfile := found.Files[0]
	if dockerfile.Error != nil {
		return wire.Container{}, dockerfile.Error
	} else if dockerfile.Truncated || dockerfile.Binary || dockerfile.Lossy {
		return wire.Container{}, wire.Invalid.Errorf("%s is not a Dockerfile, which must be UTF-8 text of up to 2 MiB", dockerfile.Path)
	}
	var outcome container.Outcome
	err = c.Workspace.WithCopy(ctx, c.Tree, args.Context, func(dir string) (err error) {
		outcome, err = builder.Build(ctx, container.Build{Context: dir, Dockerfile: dockerfile.Content, Tag: args.Tag, Args: args.BuildArgs})
		return err
	})
	result := containerResult(c, outcome)
	result.Image = outcome.ID
	return result, err
}

func pushContainer(ctx context.Context, c *call.Call, args wire.ContainerPush) (wire.Container, error) {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	outcome, err := c.Router.Builder.Push(ctx, args.Tag)
	result := containerResult(c, outcome)
	result.Digest = outcome.ID
	return result, err
}

func containerResult(c *call.Call, outcome container.Outcome) wire.Container {
	c.Record.ExitCode = &outcome.ExitCode
	return wire.Container{ExitCode: outcome.ExitCode, TimedOut: outcome.TimedOut, Stdout: outcome.Stdout, Stderr: outcome.Stderr}
}
