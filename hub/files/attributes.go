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
	// maxAttribute is Linux's limit on the size of one extended attribute, and of a file's list of attribute names.
	maxAttribute = 64 << 10
	accessACL    = "system.posix_acl_access"
)

// inheritAttributes copies the group and the extended attributes of original, if it exists, to the
// staged file that will replace it. The attributes include the access control list.
func inheritAttributes(staged *os.File, original string) error {
	info, err := os.Lstat(original)
	if err != nil {
		return nil // the file is new
	}
	_ = staged.Chown(-1, int(info.Sys().(*syscall.Stat_t).Gid)) // fails unless this user is in the group
	fd := int(staged.Fd())
	size, err := unix.Llistxattr(original, nil)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	_ = unix.Fremovexattr(fd, accessACL) // staged may have inherited an ACL that the original lacks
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
