// Package snapshot keeps the records of a hub's snapshots, and frees their files once nothing needs them.
//
// A snapshot is the directory snapshots/ID. It exists from the moment that live.json does. A delete renames that
// file to deleted.json, which works on a full disk too. The manifests in index stay as long as a tree is mounted
// on them, and the files in layers as long as another snapshot has them.
package snapshot

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"sandhub/hub/volume"
	"sandhub/hub/volume/image"
	"sandhub/hub/volume/layer"
	"sandhub/session/wire"
)

const (
	dirName     = "snapshots"
	liveName    = "live.json"
	deletedName = "deleted.json"
)

// Snapshot is a snapshot's record. Only Warm ever changes, and the catalog's mu guards that.
type Snapshot struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Workspace and Tree are where it was taken.
	Workspace string    `json:"workspace"`
	Tree      string    `json:"tree"`
	CreatedAt time.Time `json:"created_at"`
	Warm      int       `json:"warm,omitempty"`
	Lost      []string  `json:"lost,omitempty"`
	// Parts, Size and Added are as in layer.Captured.
	Parts map[string]layer.Stored `json:"parts"`
	Size  int64                   `json:"size"`
	Added int64                   `json:"added"`
	Contents

	// The catalog's mu guards the rest.
	state state
	// users counts the trees that are mounted on it, and the operations that read it.
	users int
	// bytes is what its own layers take now.
	bytes int64
}

type state int

const (
	building state = iota
	live
	deleted
	// A collected snapshot has nothing left but files of other snapshots.
	collected
)

// Layers is the directory for the snapshot's new files.
func (s *Snapshot) Layers() string { return path.Join(dirName, s.ID, "layers") }

// Index is the directory for the snapshot's manifests.
func (s *Snapshot) Index() string { return path.Join(dirName, s.ID, "index") }

// Catalog is a hub's snapshots. It is safe for concurrent use.
type Catalog struct {
	data   *volume.DataDir
	images *image.Catalog
	worker layer.Worker
	max    int
	// collecting is held to free files. It is taken before mu.
	collecting sync.Mutex

	// mu is also held to write a record.
	mu   sync.Mutex
	byID map[string]*Snapshot
}

// Open reads all records, and removes what a crash has left. The caller must Use what trees are mounted on before it calls Collect.
func Open(data *volume.DataDir, images *image.Catalog, worker layer.Worker, maxOfWorkspace int) (*Catalog, error) {
	c := &Catalog{data: data, images: images, worker: worker, max: maxOfWorkspace, byID: map[string]*Snapshot{}}
	entries, err := data.OpenShared(dirName)
	for _, entry := range entries {
		if err := c.load(entry.Name()); err != nil {
			return nil, err
		}
	}
	return c, err
}

func (c *Catalog) load(id string) error {
	s := &Snapshot{state: live}
	err := volume.ReadRecord(c.data.Path(dirName, id, liveName), s)
	if errors.Is(err, fs.ErrNotExist) {
		s.state = deleted
		err = volume.ReadRecord(c.data.Path(dirName, id, deletedName), s)
	}
	if errors.Is(err, fs.ErrNotExist) {
		c.data.Discard(c.data.Path(dirName, id))
		return nil
	}
	if err != nil {
		return err
	}
	s.bytes = s.Added
	if _, err := os.Stat(c.data.Path(s.Index())); errors.Is(err, fs.ErrNotExist) && s.state == deleted {
		s.state = collected
		s.bytes = volume.Size(context.Background(), c.data.Path(s.Layers()))
	} else {
		_, _ = c.images.Use(s.System.ImageID, s.ID) // it may have none, and a branch reports one that is missing
	}
	c.byID[s.ID] = s
	return nil
}

// Begin returns a snapshot whose directories exist, and which the caller uses. Commit or Abandon must follow.
// A hidden snapshot is one that only its users will know.
func (c *Catalog) Begin(workspace, tree, name string, hidden bool) (*Snapshot, error) {
	var random [8]byte
	rand.Read(random[:])
	s := &Snapshot{ID: "sn-" + hex.EncodeToString(random[:]), Name: name, Workspace: workspace, Tree: tree, CreatedAt: time.Now()}
	return s, c.begin(s, !hidden)
}

// BeginCopy is Begin for a snapshot that another hub has taken.
func (c *Catalog) BeginCopy(s *Snapshot) error {
	if !isID(s.ID) {
		return wire.Invalid.Errorf("%.100q is not a snapshot's id", s.ID)
	}
	return c.begin(s, false)
}

func (c *Catalog) begin(s *Snapshot, limited bool) error {
	s.users = 1
	if err := c.reserve(s, limited); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(c.data.Path(s.Layers()), 0o700), os.Mkdir(c.data.Path(s.Index()), 0o700)); err != nil {
		c.Abandon(s)
		return volume.ExplainFull(err)
	}
	return nil
}

func isID(text string) bool {
	matches, _ := regexp.MatchString(`^sn-[0-9a-f]{16}$`, text) // the pattern is valid
	return matches
}

func (c *Catalog) reserve(s *Snapshot, limited bool) error {
	if s.Name != "" && (isID(s.Name) || !wire.PrintableName(s.Name) || strings.Contains(s.Name, "/")) {
		return wire.Invalid.Errorf("%.100q cannot be a snapshot's name; use up to 64 printable characters with no slash, and not the form of an id", s.Name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID[s.ID] != nil {
		return NotFound(s.ID) // it has been deleted, and some of its files are still in use
	}
	count := 0
	for _, other := range c.byID {
		if other.state <= live && s.Name != "" && other.Name == s.Name {
			return NameTaken(other.ID, s.Name)
		}
		if other.state == live && other.Workspace == s.Workspace {
			count++
		}
	}
	if limited && c.max > 0 && count >= c.max {
		return wire.Limit.Errorf("this workspace has %d snapshots, which is the limit; delete one with snapshot_delete, or raise --max-snapshots", count)
	}
	c.byID[s.ID] = s
	return nil
}

// Commit makes a snapshot last. The caller still uses it, and must Release it. After an error, it must Abandon it.
func (c *Catalog) Commit(s *Snapshot, hidden bool) error {
	next, name := live, liveName
	if hidden {
		next, name = deleted, deletedName
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := volume.WriteRecord(c.data.Path(dirName, s.ID, name), s); err != nil {
		return err
	}
	_, _ = c.images.Use(s.System.ImageID, s.ID) // it may have none, and its workspace uses any that it has
	s.state = next
	s.bytes = s.Added
	return nil
}

// Abandon undoes a Begin.
func (c *Catalog) Abandon(s *Snapshot) {
	c.data.Discard(c.data.Path(dirName, s.ID))
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byID, s.ID)
}

// NameTaken returns the error for a name that the snapshot with an id has.
func NameTaken(id, name string) error {
	return wire.Conflict.Errorf("the snapshot %s is already named %q; delete it with snapshot_delete, or choose another name", id, name)
}

// NotFound returns the error for an id or a name that no snapshot has.
func NotFound(ref string) error {
	return wire.NotFound.Errorf("no snapshot %.100q; see snapshot_list, or take one with snapshot_create", ref)
}

// Find finds a snapshot by its id or its name. The caller uses it, and must Release it.
func (c *Catalog) Find(ref string) (*Snapshot, error) {
	if s := c.useLatest(func(s *Snapshot) bool { return s.state == live && ref != "" && (s.ID == ref || s.Name == ref) }); s != nil {
		return s, nil
	}
	return nil, NotFound(ref)
}

// Use is Find for an id, but also finds a deleted snapshot that is still whole. It returns nil if there is none.
func (c *Catalog) Use(id string) *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.byID[id]
	if s == nil || s.state != live && s.state != deleted {
		return nil
	}
	s.users++
	return s
}

// UseLatestOf is Use for the latest snapshot of a tree.
func (c *Catalog) UseLatestOf(workspace, tree string) *Snapshot {
	return c.useLatest(func(s *Snapshot) bool { return s.state == live && s.Workspace == workspace && s.Tree == tree })
}

func (c *Catalog) useLatest(matches func(*Snapshot) bool) (found *Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.byID {
		if matches(s) && (found == nil || s.CreatedAt.After(found.CreatedAt)) {
			found = s
		}
	}
	if found != nil {
		found.users++
	}
	return found
}

// Release ends one use. If that was the last of a deleted snapshot, it reports that Collect has work.
func (c *Catalog) Release(id string) (collect bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.byID[id]
	if s == nil {
		return false
	}
	s.users--
	return s.users == 0 && s.state == deleted
}

// List returns copies of the records, oldest first.
func (c *Catalog) List() (list []Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range slices.SortedFunc(maps.Values(c.byID), func(a, b *Snapshot) int { return a.CreatedAt.Compare(b.CreatedAt) }) {
		if s.state == live {
			list = append(list, *s)
		}
	}
	return list
}

// Bytes returns what the snapshots of a workspace take on disk.
func (c *Catalog) Bytes(workspace string) (total int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.byID {
		if s.Workspace == workspace {
			total += s.bytes
		}
	}
	return total
}

// Warm returns how many branches of a snapshot are to be kept ready. That is none once it is deleted.
func (c *Catalog) Warm(s *Snapshot) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.state != live {
		return 0
	}
	return s.Warm
}

// SetWarm changes Warm.
func (c *Catalog) SetWarm(s *Snapshot, warm int) error {
	return c.change(s, func(s *Snapshot) { s.Warm = warm })
}

// Rename is for a hub that serves no client yet.
func (c *Catalog) Rename(s *Snapshot, name string) error {
	return c.change(s, func(s *Snapshot) { s.Name = name })
}

// Copy returns a copy of a record.
func (c *Catalog) Copy(s *Snapshot) Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return *s
}

func (c *Catalog) change(s *Snapshot, apply func(*Snapshot)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.state != live {
		return NotFound(s.ID)
	}
	changed := *s
	apply(&changed)
	err := volume.WriteRecord(c.data.Path(dirName, s.ID, liveName), changed)
	if err == nil {
		apply(s)
	}
	return err
}

// Delete makes a snapshot unknown. Its files stay until Collect finds it unused.
func (c *Catalog) Delete(s *Snapshot) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.state != live {
		return NotFound(s.ID)
	}
	err := os.Rename(c.data.Path(dirName, s.ID, liveName), c.data.Path(dirName, s.ID, deletedName))
	if err == nil {
		s.state = deleted
	}
	return err
}
