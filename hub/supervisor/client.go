package supervisor

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"sandhub/session/wire"

	"golang.org/x/sys/unix"
)

// requestTimeout is how long a supervisor may take to answer a request before it counts as dead.
const requestTimeout = 30 * time.Second

// ErrGone is the error of every request to a supervisor that has ended.
var ErrGone = wire.Unavailable.Errorf("the sandbox ended during this call; the next call starts a new one")

// Client is the hub's end of the socket. It is safe for concurrent use.
type Client struct {
	conn       hubSocket
	markPrefix uint32
	serial     atomic.Uint64
	// writing is held to send one request.
	writing sync.Mutex
	done    chan struct{}

	mu       sync.Mutex
	waiting  map[uint64]chan reply
	children map[uint64]*Child
}

type hubSocket struct{ *net.UnixConn }

func (s hubSocket) readWithRights(data, rights []byte) (int, int, error) {
	n, rightsSize, _, _, err := s.ReadMsgUnix(data, rights)
	return n, rightsSize, err
}

func (s hubSocket) writeWithRights(data, rights []byte) (int, error) {
	n, _, err := s.WriteMsgUnix(data, rights, nil)
	return n, err
}

// SocketPair returns a connection, and its other end as a file to hand to another process.
func SocketPair() (*net.UnixConn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("making a socket pair: %w", err)
	}
	near := os.NewFile(uintptr(fds[0]), "socket")
	far := os.NewFile(uintptr(fds[1]), "socket")
	defer near.Close()
	conn, err := net.FileConn(near)
	if err != nil {
		far.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), far, nil
}

// Greeting is what a supervisor hands over before it has run anything. The caller closes the files.
type Greeting struct {
	Process *os.File // a pidfd of the supervisor
	Network *os.File // its network namespace
	Mounts  *os.File // its mount namespace
	// Listener is the non-blocking listener of Config.MediatingFilter, or nil.
	Listener *os.File
}

// Connect takes over conn, and configures the supervisor at its other end.
func Connect(conn *net.UnixConn, config Config, files ...*os.File) (*Client, Greeting, error) {
	c := &Client{
		conn: hubSocket{conn}, markPrefix: config.MarkPrefix, done: make(chan struct{}),
		waiting: map[uint64]chan reply{}, children: map[uint64]*Child{},
	}
	go c.listen()
	answer, err := c.ask(request{Op: opConfigure, Config: &config}, nil, 3, files...)
	if err != nil {
		c.Close()
		return nil, Greeting{}, err
	}
	greeting := Greeting{Process: answer.files[0], Network: answer.files[1], Mounts: answer.files[2]}
	if answer.Listens {
		greeting.Listener = answer.files[3]
	}
	return c, greeting, nil
}

// Recover makes the supervisor clear up after an earlier one that was killed in the middle of an edit.
// It must come before any command or file operation.
func (c *Client) Recover() error {
	_, err := c.ask(request{Op: opRecover}, nil, 0)
	return err
}

// Close makes the supervisor end all its processes and exit. It does not wait for that.
func (c *Client) Close() {
	c.conn.Close()
	<-c.done
}

// Done closes when the connection has ended, for whatever reason.
func (c *Client) Done() <-chan struct{} { return c.done }

func (c *Client) listen() {
	for {
		var answer reply
		fds, err := receive(c.conn, &answer, maxReply)
		for _, fd := range fds {
			answer.files = append(answer.files, os.NewFile(uintptr(fd), "sandbox"))
		}
		if err != nil || !c.deliver(answer) {
			closeFiles(answer.files)
			break
		}
	}
	c.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.done)
	for _, waiter := range c.waiting {
		close(waiter)
	}
	for _, child := range c.children {
		child.ending = KilledBy(unix.SIGKILL)
		child.err = ErrGone
		close(child.done)
	}
	c.waiting = nil
	c.children = nil
}

// deliver reports false for a reply that nobody asked for.
func (c *Client) deliver(answer reply) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiter := c.waiting[answer.ID]; waiter != nil && answer.Exit == nil {
		delete(c.waiting, answer.ID)
		if answer.Error != nil {
			delete(c.children, answer.ID)
		}
		waiter <- answer
		return true
	}
	if child := c.children[answer.ID]; child != nil && answer.Exit != nil && answer.files == nil {
		delete(c.children, answer.ID)
		child.ending = endingOf(*answer.Exit)
		close(child.done)
		return true
	}
	return false
}

// ask sends a request with files, and waits for a reply with wantFiles of its own. If child is not
// nil, the request makes that child.
func (c *Client) ask(req request, child *Child, wantFiles int, files ...*os.File) (reply, error) {
	req.ID = c.serial.Add(1)
	waiter := make(chan reply, 1)
	c.mu.Lock()
	if c.waiting == nil {
		c.mu.Unlock()
		return reply{}, ErrGone
	}
	c.waiting[req.ID] = waiter
	if child != nil {
		child.id = req.ID
		c.children[req.ID] = child
	}
	c.mu.Unlock()

	defer time.AfterFunc(requestTimeout, func() { c.conn.Close() }).Stop()
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = int(file.Fd())
	}
	c.writing.Lock()
	err := send(c.conn, req, fds)
	c.writing.Unlock()
	runtime.KeepAlive(files)
	if err != nil {
		c.conn.Close()
	}

	answer, ok := <-waiter
	if answer.Listens {
		wantFiles++
	}
	switch {
	case !ok:
		return reply{}, ErrGone
	case answer.Error != nil:
		err = answer.Error
	case len(answer.files) != wantFiles:
		err = errors.New("the sandbox's supervisor sent the wrong number of descriptors")
	default:
		return answer, nil
	}
	closeFiles(answer.files)
	return reply{}, err
}

// tell is ask for a request that can fail only because the sandbox has ended.
func (c *Client) tell(req request) { _, _ = c.ask(req, nil, 0) }

// Files returns a connection on which the supervisor serves one file operation.
func (c *Client) Files() (*net.UnixConn, error) {
	conn, far, err := SocketPair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	if _, err := c.ask(request{Op: opFiles}, nil, 0, far); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Ports lists the TCP ports that accept connections on the sandbox's network, in order.
func (c *Client) Ports() ([]int, error) {
	answer, err := c.ask(request{Op: opPorts}, nil, 0)
	return answer.Ports, err
}

// Owner returns the mark of the family that has a connection from a local port, or 0.
func (c *Client) Owner(port int) uint64 {
	answer, _ := c.ask(request{Op: opOwner, Port: port}, nil, 0)
	return answer.Mark
}

// Listen listens on a port of the sandbox's loopback.
func (c *Client) Listen(port int) (net.Listener, error) {
	answer, err := c.ask(request{Op: opListen, Port: port}, nil, 1)
	if err != nil {
		return nil, err
	}
	defer closeFiles(answer.files)
	return net.FileListener(answer.files[0])
}

// Dial connects to a port of the sandbox's loopback. With the zero address, it finds the one that listens.
func (c *Client) Dial(address netip.Addr, port int) (net.Conn, error) {
	answer, err := c.ask(request{Op: opDial, Address: address, Port: port}, nil, 1)
	if err != nil {
		return nil, err
	}
	defer closeFiles(answer.files)
	return net.FileConn(answer.files[0])
}

func closeFiles(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
