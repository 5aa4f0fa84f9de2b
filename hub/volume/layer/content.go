package layer

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/files"
)

const (
	// clockTick is the longest time for which Linux gives all changes to files the same time.
	clockTick = 10 * time.Millisecond
	// coarseTick is that time on a file system that keeps only seconds.
	coarseTick = 2 * time.Second
)

// errChanged says that a file is not what a scan has found.
var errChanged = errors.New("it changed while it was read")

// openContent opens a regular file for reading. For an original, it also finds out whether its stamp is settled.
func (n *node) openContent() (*os.File, error) {
	fd, err := n.in.open(n.path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if !n.in.isLayer {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || stampOf(&stat) != n.Stamp {
			_ = unix.Close(fd)
			return nil, &fs.PathError{Path: n.path, Err: errChanged}
		}
		n.Settled = isOld(n.Stamp) && !hasWriters(fd)
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // or else Go would try to poll it
	return os.NewFile(uintptr(fd), n.path), nil
}

func isOld(s stamp) bool {
	age := time.Since(time.Unix(0, s.Changed))
	return age > coarseTick || age > clockTick && s.Changed%1e9 != 0
}

// hasWriters reports whether a process has a file open for writing. Through a mapping, it can write without a change of the stamp.
func hasWriters(fd int) bool {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}

// isUnchanged reports whether an entry other than a directory equals a stored one, which may be nil.
func isUnchanged(n, stored *node) (bool, error) {
	switch {
	case stored == nil || n.Mode != stored.Mode || n.Size != stored.Size || n.Modified != stored.Modified || n.Target != stored.Target || n.Linked != stored.Linked:
		return false, nil
	case n.kind() != unix.S_IFREG || n.isAt(stored):
		return true, nil
	case n.Stamp == stored.Stamp && stored.Settled:
		n.Settled = true
		return true, nil
	}
	return haveSameContent(n, stored)
}

func (n *node) isAt(other *node) bool { return n.in == other.in && n.path == other.path }

func haveSameContent(a, b *node) (bool, error) {
	first, err := a.openContent()
	if err != nil {
		return false, err
	}
	defer first.Close()
	second, err := b.openContent()
	if err != nil {
		return false, err
	}
	defer second.Close()
	buffer := make([]byte, 2*min(a.Size, 256<<10))
	for at := int64(0); at < a.Size; {
		if a.Bytes < a.Size {
			at = files.NextData(first, second, at, a.Size)
		}
		size := min(a.Size-at, int64(len(buffer)/2))
		_, err1 := first.ReadAt(buffer[:size], at)
		_, err2 := second.ReadAt(buffer[size:2*size], at)
		if err1 != nil || err2 != nil || !bytes.Equal(buffer[:size], buffer[size:2*size]) {
			return false, nil // a copy reports a failure
		}
		at += size
	}
	return maps.Equal(files.UserAttributes(int(first.Fd())), files.UserAttributes(int(second.Fd()))), nil
}
