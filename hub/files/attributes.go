package files

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"sandhub/session/wire"

	"golang.org/x/sys/unix"
)

const (
	// maxAttribute is Linux's limit on one value, and on the list of a file's names.
	maxAttribute = 64 << 10
	accessACL    = "system.posix_acl_access"
)

// inheritAttributes gives a staged file the group and the extended attributes of the file that it
// is to replace, if there is one. Those include its access control list.
func inheritAttributes(staged *os.File, original string) error {
	info, err := os.Lstat(original)
	if err != nil {
		return nil // the file is new
	}
	_ = staged.Chown(-1, int(info.Sys().(*syscall.Stat_t).Gid)) // only a member can give a file to a group
	fd := int(staged.Fd())
	size, err := unix.Llistxattr(original, nil)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	_ = unix.Fremovexattr(fd, accessACL) // the directory may have given it one that the original lacks
	if size == 0 || err != nil {
		return err
	}
	buffer := make([]byte, maxAttribute)
	if size, err = unix.Llistxattr(original, buffer); err != nil {
		return err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(buffer[:size]), "\x00"), "\x00") {
		size, err := unix.Lgetxattr(original, name, buffer)
		if err == nil {
			err = unix.Fsetxattr(fd, name, buffer[:size], 0)
		}
		// The kernel gives a new file its security labels, and drops capabilities at any write.
		if err != nil && !strings.HasPrefix(name, "security.") {
			return errAttribute(info, name, err)
		}
	}
	return nil
}

func errAttribute(info fs.FileInfo, name string, err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	return wire.Forbidden.Errorf("%s is unchanged, since a new version could not keep its attribute %q (%v); write to it in place, with exec", info.Name(), name, err)
}
