package layer

import (
	"errors"
	"os"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"sandhub/hub/files"
)

// filesPerTask keeps the workers of a copy in different directories, since Linux locks one to make a file.
const filesPerTask = 128

// item is a node, and the path to write it to.
type item struct {
	*node
	to string
}

// itemsOf lists a node and all beneath it, parents first.
func itemsOf(n *node, to string) (items []item) {
	n.walk(to, func(n *node, at string) { items = append(items, item{n, at}) })
	return items
}

// write makes items in a place. Each must come after its parent. The directory "." exists already.
func (r *run) write(p *place, items []item) error {
	var regular, links []item
	firstName := map[stamp]string{}
	for _, it := range items {
		var err error
		switch {
		case it.kind() != unix.S_IFREG:
			err = p.makeEntry(it)
		case it.Linked && firstName[it.Stamp] != "":
			links = append(links, it)
		default:
			regular = append(regular, it)
			if it.Linked {
				firstName[it.Stamp] = it.to
			}
		}
		if err != nil {
			return err
		}
	}
	if err := r.copyFiles(p, regular); err != nil {
		return err
	}
	for _, it := range links {
		if err := p.link(firstName[it.Stamp], it.to); err != nil {
			return err
		}
	}
	for _, it := range slices.Backward(items) {
		if !it.isDir() {
			continue
		}
		if err := p.finishDir(it); err != nil {
			return err
		}
	}
	return nil
}

// finishDir gives a new directory its attributes, its mode and its time.
func (p *place) finishDir(it item) error {
	if len(it.Attributes) > 0 {
		if err := p.setAttributes(it.to, it.Attributes); err != nil {
			return err
		}
	}
	return p.setDir(it.to, it.Mode, &it.Modified)
}

func (p *place) makeEntry(it item) error {
	return p.inParent(it.to, func(parent int, name string) (err error) {
		switch {
		case name == ".":
		case it.isDir():
			err = unix.Mkdirat(parent, name, 0o700)
		case it.kind() == unix.S_IFLNK:
			err = unix.Symlinkat(it.Target, parent, name)
		default:
			err = makePipe(parent, name, it.Mode)
		}
		if err == nil {
			err = p.giveAway(parent, name)
		}
		if err == nil && !it.isDir() {
			err = unix.UtimesNanoAt(parent, name, times(it.Modified), unix.AT_SYMLINK_NOFOLLOW)
		}
		return err
	})
}

func makePipe(parent int, name string, mode uint32) error {
	if err := unix.Mkfifoat(parent, name, 0o600); err != nil {
		return err
	}
	fd, err := openat2(parent, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Fchmod(fd, mode&0o777)
}

func (p *place) link(existing, to string) error {
	return p.inParent(to, func(parent int, name string) error {
		from, err := openat2(p.fd, path.Dir(existing), unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer unix.Close(from)
		return unix.Linkat(from, path.Base(existing), parent, name, 0)
	})
}

func (r *run) copyFiles(p *place, items []item) error {
	tasks, ctx := errgroup.WithContext(r.ctx)
	tasks.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for some := range slices.Chunk(items, filesPerTask) {
		tasks.Go(func() error {
			for _, it := range some {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := p.copyFile(it); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return tasks.Wait()
}

func (p *place) copyFile(it item) error {
	in, err := it.openContent()
	if err != nil {
		return err
	}
	defer in.Close()
	fd, err := p.open(it.to, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	out := os.NewFile(uintptr(fd), it.path)
	err = files.CopyContent(out, in, it.Size, it.Bytes < it.Size)
	if err == nil {
		err = files.CopyUserAttributes(out, in)
	}
	if err == nil {
		err = errors.Join(p.giveAway(fd, ""), unix.Fchmod(fd, it.Mode&0o7777), setTime(fd, it.Modified))
	}
	return errors.Join(failureAt(it.path, err), out.Close())
}
