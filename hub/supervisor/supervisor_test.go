package supervisor

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// meet has a client spawn a child of a supervisor that greets it properly, and then says anything.
func meet(t *testing.T, nonsense []byte) error {
	conn, far, err := SocketPair()
	if err != nil {
		t.Fatal(err)
	}
	inner, served := descriptor(far.Fd()), make(chan struct{})
	go func() {
		defer close(served)
		defer far.Close()
		var req request
		_, _ = receive(inner, &req, maxRequest)
		_ = send(inner, reply{ID: req.ID}, []int{0, 0, 0})
		_, _ = receive(inner, &req, maxRequest)
		_, _ = far.Write(nonsense)
	}()
	defer func() { <-served }()
	client, greeting, err := Connect(conn, Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	closeFiles([]*os.File{greeting.Process, greeting.Network, greeting.Mounts})
	child, err := client.Spawn(Command{})
	if err == nil {
		_, err = child.Wait()
	}
	return err
}

func frames(bodies ...string) (all []byte) {
	for _, body := range bodies {
		all = append(append(all, 0, 0, 0, byte(len(body))), body...)
	}
	return all
}

func TestASupervisorThatSendsNonsenseCountsAsGone(t *testing.T) {
	if err := meet(t, frames(`{"id":3}`, `{"id":3,"exit":256}`)); err != nil {
		t.Fatalf("sense gave %v", err)
	}
	for _, nonsense := range [][]byte{nil, {0xFF, 0xFF, 0xFF, 0xFF}, frames("junk"), frames(`{"id":99}`, `{"id":3}`), frames(`{"id":3}`, `{"id":3}`, `{"id":3,"exit":0}`)} {
		if err := meet(t, nonsense); !errors.Is(err, ErrGone) {
			t.Errorf("%q gave %v", nonsense, err)
		}
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(frames(`{"id":3,"exit":0}`, `{"id":3,"error":{"kind":"x"}}`))
	f.Fuzz(func(t *testing.T, nonsense []byte) {
		if err := meet(t, nonsense); errors.Is(err, io.EOF) {
			t.Fatalf("%q gave an error that tells a client nothing", nonsense)
		}
	})
}

func FuzzProcFiles(f *testing.F) {
	f.Add("a) Z 1 (b")
	f.Fuzz(func(t *testing.T, name string) {
		if stat, ok := parseStat([]byte("7 (" + name + ") S 5 6 " + strings.Repeat("0 ", 46) + "9\n")); !ok || stat.dead || stat.parent != 5 || stat.group != 6 || stat.exit != 9 {
			t.Fatalf("the name %q gave %+v", name, stat)
		}
		for _, socket := range parseSockets(name) {
			if socket.port > 65535 {
				t.Fatal(socket)
			}
		}
	})
}
