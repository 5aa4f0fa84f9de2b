package server

import (
	"net"

	"golang.org/x/sys/unix"
)

// unsentLimit is how much may wait in the kernel for a slow client. Without it, an answer would
// queue behind megabytes of another call's flood.
const unsentLimit = 128 << 10

// meteredListener counts the bytes of its connections.
type meteredListener struct {
	net.Listener
	metrics *metrics
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, err
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentLimit)
		})
	}
	return meteredConn{tcp, l.metrics}, nil
}

type meteredConn struct {
	net.Conn
	metrics *metrics
}

func (c meteredConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.metrics.received.Add(float64(n))
	return n, err
}

func (c meteredConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.metrics.sent.Add(float64(n))
	return n, err
}

// CloseWrite lets net/http deliver a refusal before it drops a body that it has not read.
func (c meteredConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
