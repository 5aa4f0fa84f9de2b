package volume

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// WriteRecord replaces a JSON file in one step.
func WriteRecord(path string, record any) error {
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	staged := path + ".new"
	err = os.WriteFile(staged, encoded, 0o600)
	if err == nil {
		err = os.Rename(staged, path)
	}
	if err != nil {
		_ = os.Remove(staged)
	}
	return ExplainFull(err)
}

// ReadRecord reads what WriteRecord wrote.
func ReadRecord(path string, record any) error {
	encoded, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(encoded, record); err != nil {
		return fmt.Errorf("%s is damaged; put it back from a backup: %w", path, err)
	}
	return nil
}

// WriteOut waits until all that has been written to a directory's file system would survive a loss of power.
func WriteOut(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close())
}

// ErrFull is the error of an operation that has been undone for lack of room.
var ErrFull = wire.Limit.Errorf("the hub's disk is full, so nothing was changed; free some space, as with snapshot_delete or image_delete, and try again")

// ExplainFull turns the system's errors for a full disk into ErrFull.
func ExplainFull(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return ErrFull
	}
	return err
}

// OpenShared makes a directory for what workspaces share, and returns its entries. That must be the
// hub's own, also after a restore from another user's backup.
func (d *DataDir) OpenShared(name string) ([]os.DirEntry, error) {
	if err := os.MkdirAll(d.Path(name), 0o700); err != nil {
		return nil, err
	}
	info, err := os.Stat(d.Path(name))
	if err == nil && sandbox.Self().UID == 0 && sandbox.OwnerOf(info) != sandbox.Self() {
		err = sandbox.ChownAll(d.Path(name), sandbox.Self())
	}
	if err != nil {
		return nil, err
	}
	return os.ReadDir(d.Path(name))
}
