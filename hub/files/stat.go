package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

func (t *Tree) stat(_ context.Context, args wire.Stat) (none wire.FileInfo, _ error) {
	name, err := t.resolve(args.Path, args.Follow)
	if err != nil {
		return none, err
	}
	info, err := t.root.Lstat(name)
	if err != nil {
		return none, explain(args.Path, err)
	}
	entry := t.entryOf(name, info)
	return wire.FileInfo{Path: entry.Path, Type: entry.Type, Size: entry.Size, Modified: entry.Modified, Details: t.detailsOf(name, info, newOwners())}, nil
}

func (t *Tree) detailsOf(name string, info fs.FileInfo, owners owners) wire.Details {
	stat := info.Sys().(*syscall.Stat_t)
	user := strconv.FormatUint(uint64(stat.Uid), 10)
	group := strconv.FormatUint(uint64(stat.Gid), 10)
	details := wire.Details{Mode: fmt.Sprintf("%03o", info.Mode().Perm()), Owner: cmp.Or(owners.users()[user], user), Group: cmp.Or(owners.groups()[group], group)}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		details.Link, _ = t.root.Readlink(name) // it may have been removed since
	case 0, fs.ModeDir:
		if file, err := t.root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
			defer file.Close()
			details.Attributes = UserAttributes(int(file.Fd()))
			maps.DeleteFunc(details.Attributes, func(name, value string) bool { return !utf8.ValidString(name + value) })
		}
	}
	return details
}

// owners map the ids of users and groups to their names. os/user could load a library that a command has replaced.
type owners struct{ users, groups func() map[string]string }

func newOwners() owners {
	return owners{users: sync.OnceValue(func() map[string]string { return namesIn("/etc/passwd") }), groups: sync.OnceValue(func() map[string]string { return namesIn("/etc/group") })}
}

func namesIn(path string) map[string]string {
	names := map[string]string{}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return names
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return names
	}
	content, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	for line := range strings.Lines(string(content)) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && names[fields[2]] == "" {
			names[fields[2]] = fields[0]
		}
	}
	return names
}
