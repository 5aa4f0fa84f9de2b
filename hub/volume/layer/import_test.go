package layer

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
	"sandhub/session/wire"
)

var content = []byte("content")

func listingOf(entries ...entry) Listing {
	var encoded bytes.Buffer
	encoder := gob.NewEncoder(&encoded)
	for _, e := range append([]entry{{Mode: unix.S_IFDIR | 0o755}}, entries...) {
		_ = encoder.Encode(e)
	}
	return encoded.Bytes()
}

func file(depth int, name string) entry {
	size := int64(len(content))
	return entry{Depth: depth, Name: name, Mode: unix.S_IFREG | 0o644, Size: size, Extents: []extent{{Size: size, Hash: sha256.Sum256(content)}}}
}

func changed(e entry, change func(*entry)) entry {
	change(&e)
	return e
}

var up = entry{Depth: 1, Name: "a", Mode: unix.S_IFLNK | 0o777, Target: ".."}

var hostile = map[string]Listing{
	"a name that leads up":    listingOf(file(1, "../escaped")),
	"the parent as a name":    listingOf(entry{Depth: 1, Name: "..", Mode: unix.S_IFDIR | 0o755}, file(2, "escaped")),
	"a file beneath a link":   listingOf(up, file(2, "escaped")),
	"a file over a link":      listingOf(changed(up, func(e *entry) { e.Target = "../escaped" }), file(1, "a")),
	"a second top":            listingOf(entry{Mode: unix.S_IFDIR | 0o755}),
	"no parent":               listingOf(file(2, "a")),
	"a device":                listingOf(entry{Depth: 1, Name: "a", Mode: unix.S_IFCHR | 0o666}),
	"a setuid file":           listingOf(changed(file(1, "a"), func(e *entry) { e.Mode |= unix.S_ISUID })),
	"a capability":            listingOf(changed(file(1, "a"), func(e *entry) { e.Attributes = map[string]string{"security.capability": "x"} })),
	"an overlay's mark":       listingOf(entry{Depth: 1, Name: "a", Mode: unix.S_IFDIR, Attributes: map[string]string{"user.overlay.redirect": "/x"}}),
	"content past the end":    listingOf(changed(file(1, "a"), func(e *entry) { e.Extents[0].Offset = 1 << 62 })),
	"a piece that is missing": listingOf(changed(file(1, "a"), func(e *entry) { e.Extents[0].Hash[0]++ })),
	"a piece of another size": listingOf(changed(file(1, "a"), func(e *entry) { e.Extents[0].Size-- })),
	"an image that it lacks":  listingOf(changed(file(1, "a"), func(e *entry) { e.InImage = true })),
	"more than there is room": listingOf(file(1, "a"), file(1, "b"), file(1, "c"), file(1, "d")),
	"a listing that is cut":   listingOf(file(1, "a"))[:100],
}

// importAlone fails the test if anything is made outside the directory, or is more than a user's plain file.
func importAlone(t *testing.T, listing Listing) error {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	defer files.RemoveAll(filepath.Join(root, "dir")) //nolint:errcheck // the test's own cleanup reports it
	pieces := [][]byte{content}
	request := Import{Listing: listing, Path: "dir", Room: 4 * blockSize, Full: wire.Limit.Errorf("full")}
	_, err := Worker{DataDir: root}.Import(t.Context(), request, func() (data []byte, _ error) {
		if len(pieces) == 0 {
			return nil, io.EOF
		}
		data, pieces = pieces[0], pieces[1:]
		return data, nil
	})
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, _ error) error {
		isInside := path == root || strings.HasPrefix(path+"/", root+"/dir/")
		if !isInside || info != nil && info.Mode()&(os.ModeSetuid|os.ModeDevice) != 0 {
			t.Errorf("it has made %s", path)
		}
		return nil
	})
	return err
}

func TestAnImportTrustsNothing(t *testing.T) {
	if err := importAlone(t, listingOf(up, file(1, "b"))); err != nil {
		t.Fatal(err)
	}
	for what, listing := range hostile {
		if err := importAlone(t, listing); err == nil || wire.ErrorOf(err).Code == wire.Internal {
			t.Errorf("%s gives %v", what, err)
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add([]byte(listingOf(up, file(1, "b"))))
	for _, listing := range hostile {
		f.Add([]byte(listing))
	}
	f.Fuzz(func(t *testing.T, listing []byte) { _ = importAlone(t, listing) })
}
