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

// UserAttributes returns the extended attributes that programs have given an open file or directory. The others hold ids and labels of this host.
func UserAttributes(fd int) map[string]string {
	if size, err := unix.Flistxattr(fd, nil); err != nil || size == 0 {
		return nil
	}
	attributes := map[string]string{}
	buffer := make([]byte, maxAttribute)
	size, _ := unix.Flistxattr(fd, buffer)
	for name := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		if !IsUserAttribute(name) {
			continue
		}
		if size, err := unix.Fgetxattr(fd, name, buffer); err == nil {
			attributes[name] = string(buffer[:size])
		}
	}
	return attributes
}

// CopyUserAttributes gives out the UserAttributes of in, if its file system has extended attributes.
func CopyUserAttributes(out, in *os.File) error {
	attributes := UserAttributes(int(in.Fd()))
	if len(attributes) == 0 {
		return nil
	}
	err := SetUserAttributes(int(out.Fd()), attributes)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	return err
}

// SetUserAttributes makes these the UserAttributes of an open file or directory. It writes only what differs.
func SetUserAttributes(fd int, attributes map[string]string) error {
	present := UserAttributes(fd)
	for name := range present {
		if _, wanted := attributes[name]; wanted {
			continue
		}
		if err := unix.Fremovexattr(fd, name); err != nil {
			return err
		}
	}
	for name, value := range attributes {
		if old, found := present[name]; found && old == value {
			continue
		}
		if err := unix.Fsetxattr(fd, name, []byte(value), 0); err != nil {
			return err
		}
	}
	return nil
}

// IsUserAttribute reports whether an extended attribute is one that commands set for themselves.
func IsUserAttribute(name string) bool {
	return strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay.")
}

// replaceUserAttributes is SetUserAttributes for what a client has sent.
func replaceUserAttributes(file *os.File, attributes map[string]string) error {
	for name := range attributes {
		if !IsUserAttribute(name) {
			return wire.Invalid.Errorf("the attribute %.100q cannot be set; its name must start with user.", name)
		}
	}
	if err := SetUserAttributes(int(file.Fd()), attributes); err != nil {
		return wire.Invalid.Errorf("the file is unchanged, since its file system refuses the attributes (%v); use fewer or shorter ones", err)
	}
	return nil
}
