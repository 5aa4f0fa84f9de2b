// Package container builds and pushes images with buildah. That runs on the host, outside every
// sandbox, so all that it reads of a workspace is a private copy.
package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sandhub/hub/stream"
	"sandhub/session/wire"
)

const (
	keptLines = 40
	// onlyRegistries keeps FROM and COPY --from from naming the host's files, as in oci:/some/path.
	onlyRegistries = `{"default": [{"type": "reject"}], "transports": {
		"docker": {"": [{"type": "insecureAcceptAnything"}]}, "containers-storage": {"": [{"type": "insecureAcceptAnything"}]}}}`
)

// Config is the operator's choices.
type Config struct {
	// Dir holds the images, and Scratch the files of a run.
	Dir, Scratch string
	// Registry is the prefix of every tag.
	Registry string
	// AuthFile holds credentials, as buildah login writes them.
	AuthFile string
	// Insecure allows a registry without TLS, and Network lets a build use the network.
	Insecure, Network bool
}

// Builder runs buildah. It is safe for concurrent use.
type Builder struct {
	config  Config
	program string
}

// New checks that builds can run.
func New(config Config) (*Builder, error) {
	program, err := exec.LookPath("buildah")
	if err != nil {
		return nil, errors.New("--container-builds needs buildah; install it (apt install buildah)")
	}
	config.Registry = strings.TrimSuffix(config.Registry, "/")
	if host, _, _ := strings.Cut(config.Registry, "/"); !reference.MatchString(config.Registry+"/x") || !strings.ContainsAny(host, ".:") && host != "localhost" {
		return nil, fmt.Errorf("--container-builds needs --registry, the prefix of every tag, such as registry.example.com/team; it is %q", config.Registry)
	}
	if _, err := os.Stat(config.AuthFile); config.AuthFile != "" && err != nil {
		return nil, fmt.Errorf("--registry-auth: %w; make it with buildah login --authfile", err)
	}
	return &Builder{config, program}, os.MkdirAll(config.Dir, 0o700)
}

var (
	reference = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)+(:\w[\w.-]*)?$`)
	argName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// CheckTag refuses a tag that is not under the operator's prefix.
func (b *Builder) CheckTag(tag string) error {
	if !strings.HasPrefix(tag, b.config.Registry+"/") {
		return wire.Refused.Errorf("the tag %.200q is not under this hub's registry; use one such as %s/app:1", tag, b.config.Registry)
	}
	if len(tag) > 255 || !reference.MatchString(tag) {
		return wire.Invalid.Errorf("%.200q is not an image name; use lower-case letters, digits and separators, as in %s/app:1", tag, b.config.Registry)
	}
	return nil
}

// Build is an image to build.
type Build struct {
	// Context is a directory that nothing else can change, and Dockerfile the text of one.
	Context, Dockerfile, Tag string
	Args                     map[string]string
}

// Outcome is how buildah ended. ID is the image's, or the digest of a push.
type Outcome struct {
	ExitCode           int
	TimedOut           bool
	ID, Stdout, Stderr string
}

// Build builds an image. The deadline of ctx is an outcome, and any other end of it an error.
func (b *Builder) Build(ctx context.Context, build Build) (Outcome, error) {
	if err := errors.Join(b.CheckTag(build.Tag), checkDockerfile(build.Dockerfile, b.config.Network)); err != nil {
		return Outcome{}, err
	}
	for _, name := range []string{".dockerignore", ".containerignore"} { // buildah would follow a link to the host's files
		if info, err := os.Lstat(filepath.Join(build.Context, name)); err == nil && !info.Mode().IsRegular() {
			return Outcome{}, wire.Invalid.Errorf("%s must be a regular file, not a link", name)
		}
	}
	args := []string{"build", "--file=Dockerfile", "--tag=" + build.Tag, "--iidfile=id", "--no-cache", "--force-rm", "--http-proxy=false"}
	if !b.config.Network {
		args = append(args, "--network=none")
	}
	for name, value := range build.Args {
		if !argName.MatchString(name) || strings.ContainsRune(value, 0) {
			return Outcome{}, wire.Invalid.Errorf("the build argument %.100q needs a name of letters, digits and _, and a value with no NUL byte", name)
		}
		args = append(args, "--build-arg="+name+"="+value)
	}
	return b.run(ctx, build.Dockerfile, args, build.Context)
}

// Push pushes an image to the registry that its tag names.
func (b *Builder) Push(ctx context.Context, tag string) (Outcome, error) {
	if err := b.CheckTag(tag); err != nil {
		return Outcome{}, err
	}
	return b.run(ctx, "", []string{"push", "--digestfile=id"}, tag, "docker://"+tag)
}

// run runs buildah in a directory of its own, with the Dockerfile in it, and reads the file "id" there.
func (b *Builder) run(ctx context.Context, dockerfile string, args []string, operands ...string) (Outcome, error) {
	dir, err := os.MkdirTemp(b.config.Scratch, "build-")
	if err != nil {
		return Outcome{}, err
	}
	defer os.RemoveAll(dir)
	for name, content := range map[string]string{"Dockerfile": dockerfile, "policy.json": onlyRegistries, "auth.json": "{}"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return Outcome{}, err
		}
	}
	auth := b.config.AuthFile
	if auth == "" {
		auth = filepath.Join(dir, "auth.json")
	}
	command := exec.CommandContext(ctx, b.program, slices.Concat(
		[]string{"--storage-driver=vfs", "--root=" + filepath.Join(b.config.Dir, "storage"), "--runroot=" + filepath.Join(b.config.Dir, "run")}, args,
		[]string{"--signature-policy=" + filepath.Join(dir, "policy.json"), "--authfile=" + auth, "--tls-verify=" + strconv.FormatBool(!b.config.Insecure), "--"}, operands)...)
	command.Env = []string{"HOME=" + b.config.Dir, "TMPDIR=" + dir}
	for _, name := range []string{"PATH", "USER", "XDG_RUNTIME_DIR", "BUILDAH_RUNTIME", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"} {
		if value, ok := os.LookupEnv(name); ok {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	budget := stream.NewBudget(0) // this keeps each log at its minimum size
	stdout := budget.NewLog(0)
	stderr := budget.NewLog(0)
	command.Dir = dir
	command.Stdout = stdout
	command.Stderr = stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// On TERM, buildah ends the step that is running, which has a session of its own.
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = 3 * time.Second
	if err := command.Run(); command.ProcessState == nil {
		return Outcome{}, err
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return Outcome{}, context.Cause(ctx)
	}
	tail := func(log *stream.Log) string {
		return string(log.Excerpt(stream.Limits{Bytes: 64 << 10, ByLines: true, Tail: keptLines}).Bytes())
	}
	id, _ := os.ReadFile(filepath.Join(dir, "id"))
	outcome := Outcome{ExitCode: command.ProcessState.ExitCode(), TimedOut: ctx.Err() != nil, ID: strings.TrimSpace(string(id)), Stdout: tail(stdout), Stderr: tail(stderr)}
	if outcome.TimedOut {
		outcome.ExitCode = -1
	}
	return outcome, nil
}
