package image

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"sandhub/session/wire"
)

// The kinds of source. The prefixes of the last two are those that skopeo and podman use.
const (
	fromRegistry = ""
	byDigest     = "sha256:"
	fromArchive  = "docker-archive:"
	fromLayout   = "oci:"
)

// source is a parsed reference.
type source struct {
	given, kind string
	// key is the same for all ways to write the reference.
	key    string
	remote name.Reference
	// path is that of an archive or a layout, in which tag chooses an image, unless it is "".
	path, tag string
}

func (c *Catalog) parse(reference string) (source, error) {
	s := source{given: reference, key: reference}
	if len(reference) > 4096 || strings.ContainsRune(reference, 0) {
		return s, wire.Invalid.Errorf("image %.200q is too long, or holds a NUL byte", reference)
	}
	if isDigest, _ := regexp.MatchString(`^sha256:[0-9a-f]{64}$`, reference); isDigest {
		s.kind = byDigest
		return s, nil
	}
	for _, kind := range []string{fromArchive, fromLayout} {
		if rest, found := strings.CutPrefix(reference, kind); found {
			return s.withPath(kind, rest)
		}
	}
	var options []name.Option
	if c.config.Insecure {
		options = append(options, name.Insecure)
	}
	parsed, err := name.ParseReference(strings.TrimPrefix(reference, "docker://"), options...)
	if err != nil || filepath.IsAbs(reference) || strings.HasPrefix(reference, ".") {
		return s, wire.Invalid.Errorf("image %.200q is not a reference; use one such as python:3.12-slim, docker-archive:/path/to/saved.tar or oci:/path/to/layout", reference)
	}
	s.remote = parsed
	s.key = parsed.Name()
	return s, nil
}

func (s source) withPath(kind, rest string) (source, error) {
	s.kind = kind
	s.path = rest
	if _, err := os.Stat(rest); err != nil { // a file's own name can have a colon
		s.path, s.tag, _ = strings.Cut(rest, ":")
	}
	if !filepath.IsAbs(s.path) {
		return s, wire.Invalid.Errorf("the path in %.200q is relative; give an absolute path on the hub's host", s.given)
	}
	s.key = kind + filepath.Clean(rest)
	return s, nil
}

// version differs once an archive has been written again. It is "" for another source.
func (s source) version() (string, error) {
	if s.path == "" {
		return "", nil
	}
	info, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", wire.NotFound.Errorf("%s does not exist on the hub's host; save the image there first", s.path)
	}
	if err != nil || s.kind != fromArchive {
		return "", err
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano()), nil
}

func hostPlatform() v1.Platform { return v1.Platform{OS: "linux", Architecture: runtime.GOARCH} }

// open reads an image's manifest, and returns that manifest's digest if it has one.
func (p *pull) open() (image v1.Image, digest string, err error) {
	switch p.source.kind {
	case fromArchive:
		image, err = p.openArchive()
		return image, "", err
	case fromLayout:
		image, err = p.openLayout()
	default:
		image, err = remote.Image(p.source.remote, remote.WithContext(p.ctx), remote.WithPlatform(hostPlatform()), remote.WithTransport(p.transport),
			remote.WithAuthFromKeychain(authn.NewMultiKeychain(authFile(p.config.AuthFile), authn.DefaultKeychain)))
	}
	if err != nil {
		return nil, "", err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, "", err
	}
	if size := manifest.Config.Size; size < 0 || size > maxConfig {
		return nil, "", wire.Limit.Errorf("its configuration is above the limit of %d MiB", maxConfig>>20)
	}
	if id, err := idOf(image); err != nil || id != manifest.Config.Digest.Hex {
		return nil, "", errors.Join(err, errDamaged("its configuration"))
	}
	hash, err := image.Digest()
	return image, hash.String(), err
}

func (p *pull) openArchive() (v1.Image, error) {
	path, err := p.uncompressedArchive()
	if err != nil {
		return nil, err
	}
	opener := func() (io.ReadCloser, error) { return os.Open(path) }
	manifest, err := tarball.LoadManifest(opener)
	if err != nil {
		return nil, wire.Invalid.Errorf("it is not an archive from docker save (%v)", err)
	}
	if p.source.tag == "" && len(manifest) > 1 {
		return nil, wire.Invalid.Errorf("it holds %d images; choose one, as in %s:%s", len(manifest), p.source.given, append(manifest[0].RepoTags, "NAME:TAG")[0])
	}
	if p.source.tag == "" {
		return tarball.Image(opener, nil)
	}
	tag, err := name.NewTag(p.source.tag)
	if err != nil {
		return nil, err
	}
	return tarball.Image(opener, &tag)
}

// uncompressedArchive unpacks what has gone through gzip, since each layer would otherwise be searched for from the start.
func (p *pull) uncompressedArchive() (string, error) {
	file, err := os.Open(p.source.path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := gzip.NewReader(file)
	if err != nil {
		return p.source.path, nil
	}
	plain, err := os.Create(filepath.Join(p.scratch, "archive.tar"))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(plain, &bounded{pull: p, source: content})
	p.unpacked = 0
	return plain.Name(), errors.Join(err, plain.Close())
}

func (p *pull) openLayout() (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(p.source.path)
	if err != nil {
		return nil, wire.Invalid.Errorf("it is not an OCI layout (%v)", err)
	}
	tag := p.source.tag
	for range 8 { // an index can hold others
		chosen, err := choose(index, tag)
		if err != nil {
			return nil, err
		}
		if !chosen.MediaType.IsIndex() {
			return verified(index, chosen.Digest)
		}
		if index, err = index.ImageIndex(chosen.Digest); err != nil {
			return nil, err
		}
		tag = ""
	}
	return nil, wire.Invalid.Errorf("its indexes are nested too deeply")
}

func verified(index v1.ImageIndex, digest v1.Hash) (v1.Image, error) {
	image, err := index.Image(digest)
	if err != nil {
		return nil, err
	}
	if actual, err := image.Digest(); err != nil || actual != digest {
		return nil, errors.Join(err, errDamaged("its manifest"))
	}
	return image, nil
}

// choose returns the entry of an index that has a tag, unless that is "", and suits this host.
func choose(index v1.ImageIndex, tag string) (v1.Descriptor, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return v1.Descriptor{}, err
	}
	var suitable []v1.Descriptor
	var tags []string
	for _, entry := range manifest.Manifests {
		own := entry.Annotations["org.opencontainers.image.ref.name"]
		if (tag == "" || own == tag) && (entry.Platform == nil || entry.Platform.Satisfies(hostPlatform())) {
			suitable = append(suitable, entry)
			tags = append(tags, own)
		}
	}
	tags = slices.Compact(tags)
	switch {
	case len(suitable) == 0:
		return v1.Descriptor{}, wire.NotFound.Errorf("it has no such image for linux/%s", runtime.GOARCH)
	case len(tags) > 1:
		return v1.Descriptor{}, wire.Invalid.Errorf("it holds several images; add a colon and one of %.500s", strings.Join(tags, ", "))
	}
	return suitable[0], nil
}

// authFile is a keychain in the format of Docker's config.json. The empty one has no credentials.
type authFile string

// Resolve implements authn.Keychain.
func (a authFile) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if a == "" {
		return authn.Anonymous, nil
	}
	file, err := os.Open(string(a))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	credentials, err := config.LoadFromReader(file)
	if err != nil {
		return nil, fmt.Errorf("--registry-auth: %w", err)
	}
	keys := []string{target.String(), target.RegistryStr()}
	if target.RegistryStr() == name.DefaultRegistry {
		keys = append(keys, authn.DefaultAuthKey, "docker.io")
	}
	for _, key := range keys {
		if found, ok := credentials.AuthConfigs[key]; ok {
			return authn.FromConfig(authn.AuthConfig{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken}), nil
		}
	}
	return authn.Anonymous, nil
}

// explain gives the error of a pull its code and its remedy.
func (s source) explain(err error) error {
	if known, ok := errors.AsType[*wire.Error](err); ok {
		return known.Code.Errorf("%s cannot be used: %.2000s", s.given, known.Message)
	}
	refusal, isRefusal := errors.AsType[*transport.Error](err)
	switch {
	case s.kind != fromRegistry:
		return wire.Invalid.Errorf("%s cannot be read: %.2000v; save the image again", s.given, err)
	case isRefusal && refusal.StatusCode == http.StatusNotFound:
		return wire.NotFound.Errorf("the registry has no image %s; check its name and its tag", s.given)
	case isRefusal && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return wire.Refused.Errorf("the registry refuses to give %s; check its name, and run docker login as the hub's user, or give the hub --registry-auth", s.given)
	case strings.Contains(err.Error(), "no child with platform"):
		return wire.NotFound.Errorf("%s has no image for linux/%s, which this host needs", s.given, runtime.GOARCH)
	}
	return wire.Unavailable.Errorf("%s cannot be pulled: %.2000v; nothing was kept, so check the hub's network and try again", s.given, err)
}
