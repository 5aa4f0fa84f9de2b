package bench

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"sandhub/server/hubtest"
)

func BenchmarkCell(b *testing.B) {
	h := startHub(b)
	floors := startFloors(b, h.environment(b))
	c, peer := h.dial(""), startJupyter(b).kernel()
	defer peer.stop()
	r := race(50, 100, timed(func() { c.call("kernel_run", `{"code":"1+1"}`, `"value":"2"`) }),
		exchange(dial(floors, false), `{"id":1,"tool":"kernel_run","arguments":{"code":"1+1"}}`),
		exchange(dial(floors+"/eval", false), "1+1"),
		exchange(dial(floors+"/driver", false), `{"op":"run","code":"1+1","count":1}`),
		timed(func() { c.call("skill_list", `{}`, `"skills"`) }))
	r = append(r, race(5, 60, timed(func() { peer.run("1+1") }))...)
	row("the cell `1+1`", r[0], "a WebSocket echo", r[1], r[0].median()/r[1].median(), "≤ 4")
	row("", "", "Jupyter (times faster)", r[5], r[5].median()/r[0].median(), "≥ 20")
	row("*bound:* a bare WebSocket server and Python's `eval`", r[2], "a WebSocket echo", r[1], r[2].median()/r[1].median(), "")
	row("*bound:* a bare WebSocket server and the driver", r[3], "the same", r[1], r[3].median()/r[1].median(), "")
	row("*bound:* `skill_list`, a call that does nothing", r[4], "the same", r[1], r[4].median()/r[1].median(), "")

	const code = "for i in range(100000): print(i)"
	var want strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&want, i)
	}
	whole := func(printed string) {
		if printed != want.String() {
			panic("lines were lost, or changed places")
		}
	}
	r = race(7, 1, timed(func() {
		var printed strings.Builder
		c.call("kernel_run", `{"code":"`+code+`","stream":true}`, `"ok"`, func(message []byte) {
			var event struct{ Data string }
			must(0, json.Unmarshal(message, &event))
			printed.WriteString(event.Data)
		})
		whole(printed.String())
	}), timed(func() { whole(peer.run(code)) }))
	row("100,000 printed lines", r[0], "Jupyter (times faster)", r[1], r[1].median()/r[0].median(), "≥ 1")
}

func BenchmarkNewKernel(b *testing.B) {
	h := startHub(b)
	s, env, peer := hubtest.Dial(b, h.URL, ""), h.environment(b), startJupyter(b)
	python := strings.TrimSpace(s.Sh("command -v python3"))
	r := race(5, 5, func() time.Duration {
		defer s.Call("kernel_stop")
		return timed(func() { s.Cell("1+1") })()
	}, timed(func() { run(env, python, "-c", "pass") }))
	r = append(r, race(5, 1, func() time.Duration {
		began, kernel := time.Now(), peer.kernel()
		defer kernel.stop()
		kernel.run("1+1")
		return time.Since(began)
	})...)
	row("a new kernel's first answer", r[0], "a bare start of its Python", r[1], r[0].median()/r[1].median(), "≤ 3")
	row("", "", "Jupyter (times faster)", r[2], r[2].median()/r[0].median(), "≥ 10")

	const resident = `print([int(l.split()[1]) / 1024 for l in open("/proc/self/status") if l.startswith("VmRSS")][0], end="")`
	kernel := peer.kernel()
	defer kernel.stop()
	ours, theirs := must(strconv.ParseFloat(s.Cell(resident).Text("stdout"), 64)), must(strconv.ParseFloat(kernel.run(resident), 64))
	row("an idle kernel (RSS; MiB, not a ratio)", mib(ours), "Jupyter's", mib(theirs), ours, "≤ 20")
}

func BenchmarkFork(b *testing.B) {
	s := hubtest.Dial(b, startHub(b).URL, "")
	s.Cell("import os, time\nstate = b'x' * (1 << 30)")
	r := race(15, 1, func() time.Duration {
		defer s.Call("kernel_stop", hubtest.Object{"kernel": "copy"})
		return timed(func() {
			s.Call("kernel_fork", hubtest.Object{"to": "copy"})
			s.Cell("len(state)", hubtest.Object{"kernel": "copy"})
		})()
	}, func() time.Duration {
		cell := s.Cell("began = time.perf_counter_ns()\npid = os.fork() or os._exit(0)\ntook = time.perf_counter_ns() - began\nos.waitpid(pid, 0)\ntook")
		return time.Duration(must(strconv.Atoi(cell.Text("value"))))
	})
	row("a fork of 1 GiB and its first cell", r[0], "a bare `os.fork` of it", r[1], r[0].median()/r[1].median(), "≤ 2")
}
