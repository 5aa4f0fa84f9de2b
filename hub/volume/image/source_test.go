package image

import (
	"path/filepath"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"python:3.12-slim", "docker://a.test:5000/b@sha256:00", "oci:/a:b:c", "docker-archive:a", "oci:", "/a", "sha256:0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reference string) {
		parsed, err := (&Catalog{}).parse(reference)
		if err != nil {
			return
		}
		isLocal := parsed.kind == fromArchive || parsed.kind == fromLayout
		if isLocal != filepath.IsAbs(parsed.path) || (parsed.kind == fromRegistry) != (parsed.remote != nil) {
			t.Errorf("%q gives %+v", reference, parsed)
		}
	})
}

func TestAllWaysToWriteAReferenceHaveOneKey(t *testing.T) {
	for _, reference := range []string{"python", "python:latest", "docker.io/library/python", "docker://index.docker.io/library/python:latest"} {
		if parsed, err := (&Catalog{}).parse(reference); err != nil || parsed.key != "index.docker.io/library/python:latest" {
			t.Errorf("%s has the key %q (%v)", reference, parsed.key, err)
		}
	}
}
