// Package supervisor is both ends of the socket into a sandbox. Inside, a supervisor spawns, signals and
// reaps, and serves file operations. Outside, a Client asks it to, and trusts nothing that it says.
//
// Output never crosses the socket: the hub passes the ends of pipes over it instead.
package supervisor

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"sandhub/session/wire"

	"golang.org/x/sys/unix"
)

// Config is the first message to a supervisor.
type Config struct {
	// Dir is the tree's working directory, and State a directory for the supervisor's own records.
	Dir, State, Home string
	// StateFiles are files to write into State, by their names.
	StateFiles map[string]string
	Env        []string
	// Drop makes the supervisor become UID and GID before it does anything else.
	Drop     bool
	UID, GID int
	// OnImage says that commands are root in a user namespace, on a system that may have no bash.
	OnImage bool
	// Program, unless nil, is the command that starts this program in the sandbox.
	Program []string
	// MarkPrefix is the high half of the mark of every family in this sandbox.
	MarkPrefix uint32
	// HostNetwork says that other programs than the sandbox's listen on its network.
	HostNetwork bool
	// Filter is for the whole sandbox. Commands also get MediatingFilter, whose listener goes to the hub. If
	// there is none, or the host allows no listener, they get UnmediatedFilter.
	Filter, MediatingFilter, UnmediatedFilter Filter `json:",omitempty"`
	// Recover saves a call of Client.Recover.
	Recover bool
	// OwnSharedMemory says that /dev/shm is the sandbox's own.
	OwnSharedMemory bool
	// Groups counts the files, sent with the Config, through which commands join the cgroups. Any
	// other is the Landlock ruleset of the commands.
	Groups int
	// GroupTakesProcesses says that there is one such file, and that it takes a process, not a thread.
	GroupTakesProcesses bool
}

// Filter is a seccomp program. It travels in the kernel's format, since a list of JSON objects is slow to read.
type Filter []unix.SockFilter

// MarshalText implements encoding.TextMarshaler.
func (f Filter) MarshalText() ([]byte, error) {
	program, err := binary.Append(nil, binary.NativeEndian, f)
	return hex.AppendEncode(nil, program), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Filter) UnmarshalText(text []byte) error {
	program, err := hex.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*f = make(Filter, len(program)/unix.SizeofSockFilter)
	_, err = binary.Decode(program, binary.NativeEndian, *f)
	return err
}

// Self returns the command that starts this program in the sandbox.
func (c Config) Self() []string {
	if c.Program == nil {
		return []string{"/proc/self/exe"}
	}
	return slices.Clip(c.Program)
}

// Command is a program to start.
type Command struct {
	Argv []string          `json:"argv"`
	Env  map[string]string `json:"env,omitempty"`
	Dir  string            `json:"dir,omitempty"`
	// Anywhere allows a Dir outside the working directory.
	Anywhere bool `json:"anywhere,omitempty"`
	// Cols and Rows, unless zero, give the command a terminal as its descriptors 0 to 2.
	Cols int `json:"cols,omitempty"`
	Rows int `json:"rows,omitempty"`
	// NoInput makes descriptor 0 /dev/null.
	NoInput bool `json:"no_input,omitempty"`
	// Limits are resource limits, by their numbers.
	Limits map[int]uint64 `json:"limits,omitempty"`
}

// Scope says which processes get a signal.
type Scope int

// The scopes, from narrow to wide.
const (
	Self   Scope = iota
	Group        // the child's process group, or the one in the foreground of its terminal
	Family       // the child and every descendant
)

type operation int

const (
	opConfigure operation = iota + 1
	opRecover
	opSpawn
	opAdopt
	opSignal
	opTerminate
	opFreeze
	opThaw
	opMeasure
	opKillVictim
	opFiles
	opPorts
	opOwner
	opListen
	opDial
)

type request struct {
	ID      uint64         `json:"id"`
	Op      operation      `json:"op"`
	Config  *Config        `json:"config,omitempty"`
	Command *Command       `json:"command,omitempty"`
	Child   uint64         `json:"child,omitempty"` // the ID of the request that made it
	Mark    uint64         `json:"mark,omitempty"`
	PID     int            `json:"pid,omitempty"`
	Port    int            `json:"port,omitempty"`
	Signal  syscall.Signal `json:"signal,omitempty"`
	Scope   Scope          `json:"scope,omitempty"`
	Spared  []uint64       `json:"spared,omitempty"`
	Exact   bool           `json:"exact,omitempty"`
	Address netip.Addr     `json:"address,omitzero"`
}

// A reply answers the request with its ID. A second one with Exit follows for a child.
type reply struct {
	ID     uint64           `json:"id"`
	Error  *wire.Error      `json:"error,omitempty"`
	Exit   *unix.WaitStatus `json:"exit,omitempty"`
	PID    int              `json:"pid,omitempty"`
	Ports  []int            `json:"ports,omitempty"`
	Mark   uint64           `json:"mark,omitempty"`
	Frozen Frozen           `json:"frozen,omitzero"`
	Memory Memory           `json:"memory,omitzero"`
	// Listens says that the files of a Greeting include a listener.
	Listens bool `json:"listens,omitempty"`

	files []*os.File
}

const (
	maxRequest = 128 << 20
	maxReply   = 1 << 20
	maxFiles   = 8
)

// socket is what net.UnixConn and the supervisor's blocking descriptor have in common.
type socket interface {
	io.ReadWriter
	readWithRights(data, rights []byte) (n, rightsSize int, err error)
	writeWithRights(data, rights []byte) (int, error)
}

// send writes a length and a JSON value, with descriptors attached. Callers take turns.
func send(s socket, message any, fds []int) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	frame := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body))), body...)
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	n, err := s.writeWithRights(frame, rights)
	if err == nil && n < len(frame) {
		_, err = s.Write(frame[n:])
	}
	return err
}

// receive reads what send wrote. The descriptors are the caller's to close, even after an error.
func receive(s socket, message any, limit uint32) (fds []int, err error) {
	header := make([]byte, 4)
	rights := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsSize, err := s.readWithRights(header, rights)
	if err != nil {
		return nil, err
	}
	controls, _ := unix.ParseSocketControlMessage(rights[:rightsSize]) // the kernel wrote them
	for _, control := range controls {
		passed, _ := unix.ParseUnixRights(&control)
		fds = append(fds, passed...)
	}
	if _, err := io.ReadFull(s, header[n:]); err != nil {
		return fds, err
	}
	size := binary.BigEndian.Uint32(header)
	if size > limit {
		return fds, fmt.Errorf("a message of %d bytes is above the limit of %d", size, limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(s, body); err != nil {
		return fds, err
	}
	return fds, json.Unmarshal(body, message)
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

// restart repeats a system call that a signal interrupted.
func restart(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// descriptor is a socket that blocks in the kernel, which wakes it sooner than Go's poller would.
type descriptor int

func (s descriptor) Read(data []byte) (int, error) {
	n, _, err := s.readWithRights(data, nil)
	return n, err
}

func (s descriptor) Write(data []byte) (n int, err error) {
	for n < len(data) && err == nil {
		var sent int
		sent, err = s.writeWithRights(data[n:], nil)
		n += sent
	}
	return n, err
}

func (s descriptor) readWithRights(data, rights []byte) (n, rightsSize int, err error) {
	err = restart(func() (err error) {
		n, rightsSize, _, _, err = unix.Recvmsg(int(s), data, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), rightsSize, err
}

func (s descriptor) writeWithRights(data, rights []byte) (n int, err error) {
	err = restart(func() (err error) {
		n, err = unix.SendmsgN(int(s), data, rights, nil, unix.MSG_NOSIGNAL)
		return err
	})
	return n, err
}
