package supervisor

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"iter"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sandhub/session/wire"
)

// tcpSocket is a line of /proc/net/tcp.
type tcpSocket struct {
	// address is set only for IPv4.
	address   netip.Addr
	port      int
	listening bool
	inode     string
}

func parseSockets(table string) (sockets []tcpSocket) {
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 9 {
			addressHex, hex, _ := strings.Cut(fields[1], ":")
			if port, err := strconv.ParseUint(hex, 16, 16); err == nil {
				sockets = append(sockets, tcpSocket{parseIPv4(addressHex), int(port), fields[3] == "0A", fields[9]})
			}
		}
	}
	return sockets
}

func parseIPv4(hex string) netip.Addr {
	number, err := strconv.ParseUint(hex, 16, 32)
	if err != nil || len(hex) != 8 {
		return netip.Addr{}
	}
	return netip.AddrFrom4([4]byte(binary.NativeEndian.AppendUint32(nil, uint32(number))))
}

func tcpSockets() (sockets []tcpSocket, _ error) {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, err := os.ReadFile(table)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		sockets = append(sockets, parseSockets(string(content))...)
	}
	return sockets, nil
}

// socketOwners maps the sockets that this sandbox's processes hold to the marks of their families.
func (s *server) socketOwners() map[string]uint64 {
	owners := map[string]uint64{}
	for _, pid := range processes(func(pid int) bool { return MarkOf(pid)>>32 == uint64(s.config.MarkPrefix) }) {
		dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
		mark := MarkOf(pid)
		fds, _ := numberedEntries(dir)
		for _, fd := range fds {
			target, _ := os.Readlink(dir + strconv.Itoa(fd))
			if inode, ok := strings.CutPrefix(target, "socket:["); ok {
				owners[strings.TrimSuffix(inode, "]")] = mark
			}
		}
	}
	return owners
}

// listeningPorts leaves out, on the host's network, the ports that are not the sandbox's own.
func (s *server) listeningPorts() (ports []int, _ error) {
	sockets, err := tcpSockets()
	var owners map[string]uint64
	if s.config.HostNetwork {
		owners = s.socketOwners()
	}
	for _, socket := range sockets {
		if socket.listening && (owners == nil || owners[socket.inode] != 0) {
			ports = append(ports, socket.port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports), err
}

// socketFile is a listener or a connection.
type socketFile interface {
	File() (*os.File, error)
	Close() error
}

// serveNetwork answers the requests about the sandbox's network.
func (s *server) serveNetwork(req request) {
	answer := reply{ID: req.ID}
	var socket socketFile
	var err error
	switch req.Op {
	case opPorts:
		answer.Ports, err = s.listeningPorts()
	case opOwner:
		sockets, _ := tcpSockets()
		owners := s.socketOwners()
		for _, candidate := range sockets {
			if candidate.port == req.Port {
				answer.Mark = max(answer.Mark, owners[candidate.inode])
			}
		}
	case opListen:
		socket, err = net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: req.Port})
	default:
		socket, err = s.dial(req.Address, req.Port)
	}
	var fds []int
	if err == nil && socket != nil {
		defer socket.Close()
		var file *os.File
		if file, err = socket.File(); err == nil {
			defer file.Close()
			fds = []int{int(file.Fd())}
		}
	}
	answer.Error = wire.ErrorOf(err)
	s.reply(answer, fds...)
}

// loopbackAddresses yields the usual two, and then any other on which something listens at a port.
func loopbackAddresses(port int) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		if !yield(netip.AddrFrom4([4]byte{127, 0, 0, 1})) || !yield(netip.IPv6Loopback()) {
			return
		}
		sockets, _ := tcpSockets()
		for _, socket := range sockets {
			if socket.listening && socket.port == port && socket.address.IsLoopback() && !yield(socket.address) {
				return
			}
		}
	}
}

func (s *server) dial(only netip.Addr, port int) (socketFile, error) {
	own := true
	if s.config.HostNetwork {
		ports, _ := s.listeningPorts()
		own = slices.Contains(ports, port)
	}
	addresses := loopbackAddresses(port)
	if only.IsValid() {
		addresses = slices.Values([]netip.Addr{only})
	}
	for address := range addresses {
		if !own {
			break
		}
		if conn, err := net.DialTimeout("tcp", netip.AddrPortFrom(address, uint16(port)).String(), 5*time.Second); err == nil {
			return conn.(*net.TCPConn), nil
		}
	}
	return nil, wire.NotFound.Errorf("nothing in the workspace accepts connections on port %d; start the server, then see port_list", port)
}
