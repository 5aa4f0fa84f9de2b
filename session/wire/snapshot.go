package wire

import "time"

// ImageRef is the arguments of image_pull and image_delete.
type ImageRef struct {
	Image string `json:"image" jsonschema:"a reference such as python:3.12-slim, or docker-archive:PATH or oci:PATH on the hub's host"`
}

// Image describes an image under one of its references.
type Image struct {
	Image    string    `json:"image"`
	ID       string    `json:"id" jsonschema:"the digest of its configuration; references with the same id share one copy"`
	Digest   string    `json:"digest" jsonschema:"the digest of its manifest; for an archive, its id"`
	Size     int64     `json:"size" jsonschema:"the bytes that it takes on disk"`
	PulledAt time.Time `json:"pulled_at"`
}

// Images is the result of image_list.
type Images struct {
	Images []Image `json:"images"`
}

// Progress says how far the pull of an image has come.
type Progress struct {
	Image  string `json:"image"`
	Layer  int    `json:"layer" jsonschema:"the layer that is being read, from 1"`
	Layers int    `json:"layers"`
	Bytes  int64  `json:"bytes" jsonschema:"how much of that layer has been read"`
	Total  int64  `json:"total,omitempty" jsonschema:"the size of that layer, if it is known"`
}

// SnapshotCreate is the arguments of snapshot_create.
type SnapshotCreate struct {
	Name string `json:"name,omitempty" jsonschema:"a name to use in place of the id, unique in the hub; it needs the admin token"`
	Target
}

// SnapshotRef is the arguments of snapshot_delete.
type SnapshotRef struct {
	Snapshot string `json:"snapshot" jsonschema:"the snapshot's id or name"`
}

// SnapshotList is the arguments of snapshot_list.
type SnapshotList struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"only the snapshots that were taken of this workspace"`
}

// SnapshotRestore is the arguments of snapshot_restore.
type SnapshotRestore struct {
	SnapshotRef
	Target
}

// SnapshotUpdate is the arguments of snapshot_update.
type SnapshotUpdate struct {
	SnapshotRef
	Warm int `json:"warm" range:"0,1000" jsonschema:"how many branches to keep started, with their kernels restored"`
}

// Snapshot describes a snapshot.
type Snapshot struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Workspace string    `json:"workspace" jsonschema:"the id of the workspace that it was taken of, which may have been deleted since"`
	Tree      string    `json:"tree"`
	Image     string    `json:"image,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	Size      int64     `json:"size" jsonschema:"the bytes of its files, apart from its image's"`
	Added     int64     `json:"added" jsonschema:"how many of those no earlier snapshot had"`
	Lost      []string  `json:"lost" jsonschema:"the variables that it lacks, each after its kernel's name unless that is python; and the kernels that it lacks whole"`
	Warm      int       `json:"warm" jsonschema:"how many branches are kept ready"`
	Ready     int       `json:"ready" jsonschema:"how many are ready now"`
}

// Snapshots is the result of snapshot_list.
type Snapshots struct {
	Snapshots []Snapshot `json:"snapshots"`
}

// Restored is the result of snapshot_restore.
type Restored struct {
	Replaced string `json:"replaced,omitempty" jsonschema:"on a dir, the id of a snapshot of what was there before"`
}
