package tool

import (
	"cmp"
	"context"
	"path"
	"time"

	"sandhub/hub/container"
	"sandhub/session/wire"
)

const pushTimeout = 10 * time.Minute

func containerTools() []*Tool {
	return []*Tool{
		define("container_build", Admin|needsBuilder, buildContainer, "Builds a container image from a Dockerfile in the tree, with buildah, outside the sandbox. "+
			"A hub offers it only with --container-builds."),
		define("container_push", Admin|needsBuilder, pushContainer, "Pushes an image that container_build made to the operator's registry."),
	}
}

func buildContainer(ctx context.Context, call *Call, args wire.ContainerBuild) (wire.Container, error) {
	builder := call.caller.table.config.Builder
	if err := builder.CheckTag(args.Tag); err != nil {
		return wire.Container{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, milliseconds(args.TimeoutMS))
	defer cancel()
	found, err := readFiles(ctx, call, wire.Read{Paths: []string{cmp.Or(args.Dockerfile, path.Join(args.Context, "Dockerfile"))}})
	if err != nil {
		return wire.Container{}, err
	}
	dockerfile := found.Files[0]
	if dockerfile.Error != nil {
		return wire.Container{}, dockerfile.Error
	} else if dockerfile.Truncated || dockerfile.Binary || dockerfile.Lossy {
		return wire.Container{}, wire.Invalid.Errorf("%s is no Dockerfile, which is UTF-8 text of up to 2 MiB", dockerfile.Path)
	}
	var outcome container.Outcome
	err = call.Tree.WithCopy(ctx, args.Context, func(dir string) (err error) {
		outcome, err = builder.Build(ctx, container.Build{Context: dir, Dockerfile: dockerfile.Content, Tag: args.Tag, Args: args.BuildArgs})
		return err
	})
	result := call.containerResult(outcome)
	result.Image = outcome.ID
	return result, err
}

func pushContainer(ctx context.Context, call *Call, args wire.ContainerPush) (wire.Container, error) {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	outcome, err := call.caller.table.config.Builder.Push(ctx, args.Tag)
	result := call.containerResult(outcome)
	result.Digest = outcome.ID
	return result, err
}

func (c *Call) containerResult(outcome container.Outcome) wire.Container {
	c.record.ExitCode = &outcome.ExitCode
	return wire.Container{ExitCode: outcome.ExitCode, TimedOut: outcome.TimedOut, Stdout: outcome.Stdout, Stderr: outcome.Stderr}
}
