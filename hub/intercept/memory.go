package intercept

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ReadMemory fills as much of the buffer as the caller has mapped. The kernel reads a range whole or
// not at all, so the range is split where a page could end.
func (c *Call) ReadMemory(address uint64, buffer []byte) (int, error) {
	const page = 4096
	first := min(len(buffer), page-int(address%page))
	local := []unix.Iovec{{Base: &buffer[0], Len: uint64(len(buffer))}}
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: len(buffer) - first}}
	return unix.ProcessVMReadv(c.PID, local, remote, 0)
}

// ReadPath returns the absolute path, as the caller sees it, that an argument names from a directory. It does not clean the path.
func (c *Call) ReadPath(dir int32, address uint64) (string, error) {
	var buffer [unix.PathMax]byte
	size, err := c.ReadMemory(address, buffer[:])
	if err != nil {
		return "", err
	}
	text, _, ended := bytes.Cut(buffer[:size], []byte{0})
	if !ended || len(text) == 0 {
		return "", unix.EINVAL
	}
	if text[0] == '/' {
		return string(text), nil
	}
	link := fmt.Sprintf("/proc/%d/cwd", c.PID)
	if dir != unix.AT_FDCWD {
		link = fmt.Sprintf("/proc/%d/fd/%d", c.PID, dir)
	}
	start, err := os.Readlink(link)
	return "/" + start + "/" + string(text), err
}
