package bench

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sandhub/server/hubtest"
)

func BenchmarkWake(b *testing.B) {
	c := startHub(b).dial("")
	cell := timed(func() { c.call("kernel_run", `{"code":"1+1"}`, `"value":"2"`) })
	cell()
	r := race(20, 20, func() time.Duration {
		c.call("workspace_pause", `{}`, `{}`)
		return cell()
	}, timed(func() { c.call("exec", `{"cmd":"true"}`, `"exit_code":0`) }))
	row("a wake from a pause and its first cell", r[0], "`exec` of `true`", r[1], r[0].median()/r[1].median(), "≤ 3")
}

const frameBytes = 1 << 30

// writeAndRead writes bytes to a file, and reads them into new memory, as a restore must.
func writeAndRead(s *hubtest.Session) time.Duration {
	s.Cell("data = os.urandom(1 << 20) * " + strconv.Itoa(frameBytes>>20))
	cell := s.Cell(`began = time.perf_counter_ns()
with open('plain', 'wb') as file: file.write(data)
del data
with open('plain', 'rb') as file: data = file.read()
took = time.perf_counter_ns() - began
del data; os.remove('plain')
took`)
	return time.Duration(must(strconv.Atoi(cell.Text("value"))))
}

// watchPeak returns a function that gives the highest RSS, in MiB, that the kernel in a session has had. It works until that kernel has exited.
func watchPeak(s *hubtest.Session) (peak func() float64) {
	s.Cell("_ = open('/proc/self/comm', 'w').write('bench-" + strconv.Itoa(os.Getpid()) + "'); _ = open('/proc/self/clear_refs', 'w').write('5')")
	for _, comm := range must(filepath.Glob("/proc/[0-9]*/comm")) {
		if name, _ := os.ReadFile(comm); string(name) != fmt.Sprintf("bench-%d\n", os.Getpid()) {
			continue
		}
		result := make(chan float64)
		go func() { result <- lastPeak(filepath.Join(filepath.Dir(comm), "status")) }()
		return func() float64 { return <-result }
	}
	panic("the kernel is not among the host's processes")
}

func lastPeak(status string) (mib float64) {
	file := must(os.Open(status))
	defer file.Close()
	for {
		content, _ := io.ReadAll(io.NewSectionReader(file, 0, 1<<16))
		_, rest, alive := strings.Cut(string(content), "VmHWM:")
		if !alive {
			return mib
		}
		mib = must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
		time.Sleep(5 * time.Millisecond)
	}
}

func BenchmarkSave(b *testing.B) {
	h := startHub(b)
	plain := hubtest.Dial(b, h.URL, "")
	plain.Cell("import os, time")
	s := hubtest.Dial(b, h.URL, "workspace="+plain.Call("workspace_create").Text("id"))
	s.Cell(fmt.Sprintf("import numpy as np, pandas as pd\ndf = pd.DataFrame(np.random.rand(%d, 16))", frameBytes/16/8))
	mebibytes := func(field string) float64 {
		return must(strconv.ParseFloat(s.Cell(`[int(l.split()[1]) / 1024 for l in open("/proc/self/status") if l.startswith("`+field+`")][0]`).Text("value"), 64))
	}
	resting := mebibytes("VmRSS")
	var highest float64
	r := race(5, 1, func() time.Duration {
		savePeak := watchPeak(s)
		took := timed(func() {
			s.Call("workspace_stop")
			hubtest.Expect(b, s.Cell("df.shape[1]"), hubtest.Object{"value": "16", "restored": true})
		})()
		highest = max(highest, savePeak(), mebibytes("VmHWM"))
		return took
	}, func() time.Duration { return writeAndRead(plain) })
	row("a stop with a 1 GiB DataFrame, and the next cell", r[0], "a plain write and read of 1 GiB", r[1], r[0].median()/r[1].median(), "≤ 2")
	row("the kernel's peak meanwhile (RSS)", mib(highest), "the kernel at rest", mib(resting), highest/resting, "≤ 1.2")
}
