package bench

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sandhub/server/hubtest"
)

var bwrapForEachCall = strings.Fields("bwrap --unshare-all --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 " +
	"--ro-bind /etc /etc --proc /proc --dev /dev --tmpfs /tmp bash -c true")

func execTrue(c *client) func() time.Duration {
	return timed(func() { c.call("exec", `{"cmd":"true"}`, succeeded) })
}

func startWebsocketd(b *testing.B, env []string, argv ...string) string {
	hubtest.Need(b, "websocketd", "--version")
	url, _ := startServer(b, env, append([]string{"websocketd", "--address=127.0.0.1", "--port=PORT", "--loglevel=none", "--passenv=PATH,LANG"}, argv...)...)
	return url
}

func BenchmarkExec(b *testing.B) {
	h := startHub(b)
	env := h.environment(b)
	websocketd := startWebsocketd(b, env, "bash", "-c", "echo")
	floors := startFloors(b, env)
	r := race(50, 20, execTrue(h.dial("")),
		timed(func() {
			command := exec.Command("/bin/bash", "-c", "true")
			command.Env = env
			must(0, command.Run())
		}),
		timed(func() {
			c := dial(websocketd, false)
			c.read()
			c.close()
		}),
		timed(func() { run(env, bwrapForEachCall...) }),
		exchange(dial(floors+"/bash", false), "true"),
		exchange(dial(floors+"/spawner", false), "true"))
	row("`exec` of `true`", r[0], "`bash -c true` from os/exec", r[1], r[0].median()/r[1].median(), "≤ 1.25")
	row("", "", "websocketd, unconfined", r[2], r[0].median()/r[2].median(), "")
	row("", "", "a bwrap for each call", r[3], r[0].median()/r[3].median(), "")
	row("*bound:* a bare WebSocket server that runs it", r[4], "`bash -c true` from os/exec", r[1], r[4].median()/r[1].median(), "")
	row("*bound:* one that has a second process run it", r[5], "the same", r[1], r[5].median()/r[1].median(), "")
}

func BenchmarkStream(b *testing.B) {
	const size = 200_000_000
	script := fmt.Sprintf("yes 'a line of a build log, as long as such lines tend to be: %s' | head -c %d", strings.Repeat("x", 20), size)
	h := startHub(b)
	floor := dial(startFloors(b, h.environment(b))+"/bash", false)
	through := func(c *client) func() time.Duration {
		return timed(func() {
			got := 0
			if c.call("exec", fmt.Sprintf(`{"cmd":%q,"stream":true}`, script), succeeded, func(event []byte) { got += len(event) }); got < size {
				panic("output was lost")
			}
		})
	}
	r := race(7, 1, through(h.dial("frames=binary")), through(h.dial("")), timed(func() {
		for floor.send(script); string(floor.read()) != script; { // reading is the work
		}
	}))
	rate := func(s samples) string { return fmt.Sprintf("%.0f MB/s", size/1e6/s.at(0.5).Seconds()) }
	row("streaming 200 MB, binary frames", rate(r[0]), "a copy from a pipe to a WebSocket", rate(r[2]), r[2].median()/r[0].median(), "≥ 0.9")
	row("streaming 200 MB, as JSON", rate(r[1]), "the same", rate(r[2]), r[2].median()/r[1].median(), "≥ 0.6")
}

func BenchmarkKey(b *testing.B) {
	h := startHub(b)
	terminal := h.dial("mode=pty&cmd=stty+-icanon%3B+echo+up%3B+cat+>/dev/null")
	for !bytes.HasSuffix(terminal.read(), []byte("\n")) { // reading is the work
	}
	r := race(50, 100, exchange(terminal, "x"), exchange(dial(startWebsocketd(b, h.environment(b), "cat"), false), "x"))
	row("a key's echo on a terminal", r[0], "websocketd and `cat`", r[1], r[0].median()/r[1].median(), "≤ 2")
}

func BenchmarkFlood(b *testing.B) {
	h := startHub(b)
	quiet := execTrue(h.dial(""))
	var results [2]samples
	for round := range 10 {
		flooded, answers := h.dial("frames=binary"), make(chan bool)
		flooded.send(`{"id":2,"tool":"exec","arguments":{"cmd":"yes","stream":true}}`)
		flooded.read()
		go func() {
			for message := flooded.read(); message != nil; message = flooded.read() {
				if bytes.HasPrefix(message, []byte(`{"id":1,`)) {
					answers <- true
				}
			}
		}()
		contender := []func() time.Duration{timed(func() {
			flooded.send(`{"id":1,"tool":"exec","arguments":{"cmd":"true"}}`)
			<-answers
		}), quiet}[round%2]
		results[round%2] = append(results[round%2], race(1, 100, contender)[0]...)
		flooded.close()
	}
	row("`exec` during a flood on its connection", results[0], "the flood on another (ratio of p99)", results[1], float64(results[0].at(0.99))/float64(results[1].at(0.99)), "≤ 2")
}

func BenchmarkGrep(b *testing.B) {
	hubtest.Need(b, "rg", "--version")
	source := filepath.Join(strings.TrimSpace(string(run(nil, "go", "env", "GOROOT"))), "src")
	c := startHub(b, "--dir", source).dial("")
	for _, pattern := range []string{`ErrUnexpectedEOF`, `(?i)deadline exceeded`, `func \w+Context\(`} {
		r := race(9, 1, timed(func() { c.call("grep", fmt.Sprintf(`{"pattern":%q,"limit":100000}`, pattern), `"truncated":false`) }),
			timed(func() { run(nil, "rg", "--line-number", pattern, source) }))
		row(fmt.Sprintf("`grep` of `%s` in Go's source", pattern), r[0], "ripgrep", r[1], r[0].median()/r[1].median(), "≤ 3")
	}
}
