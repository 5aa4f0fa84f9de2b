package server_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"nhooyr.io/websocket"

	"sandhub/server/hubtest"
)

// storm is a hub under random calls and random faults.
type storm struct {
	t      *testing.T
	counts string // what "seq 30000" prints

	mu           sync.Mutex
	hub          *hubtest.Process // nil from just before it is killed
	acknowledged []string         // scripts that must succeed at the end
	answers      map[string]int
}

// order is a call, and what to check of it.
type order struct {
	message O
	// proof is a script that must succeed for ever once the call has.
	proof string
	// counting says that its stdout is the storm's counts, again and again.
	counting bool
	next     int
}

func (s *storm) order(random *rand.Rand) *order {
	name := fmt.Sprint("n", random.Uint64())
	call := func(tool string, arguments O) *order { return &order{message: O{"tool": tool, "arguments": arguments}} }
	switch random.IntN(12) {
	case 0, 1: // the keys are few, so that sessions meet on them
		key := fmt.Sprint("k", random.IntN(1+len(s.proofs())))
		o := call("exec", O{"cmd": "echo " + key + " >>ran; sleep 0.02"})
		o.message["key"], o.proof = key, "grep -qx "+key+" ran"
		return o
	case 2:
		o := call("write", O{"path": "files/" + name, "content": name})
		o.proof = fmt.Sprintf(`[ "$(<files/%s)" = %[1]s ]`, name)
		return o
	case 3, 4:
		o := call("exec", O{"cmd": "for i in {1..20}; do seq 30000; done", "stream": true})
		o.counting = true
		return o
	case 5:
		return call("exec", O{"cmd": "seq 900000; sleep 0.1", "detach": true, "pty": random.IntN(3) == 0})
	case 6:
		return call("process_attach", O{"id": fmt.Sprint("p", 1+random.IntN(1+s.count("exec ok")/4))})
	case 7, 8:
		return call("kernel_run", O{"code": []string{"print('x' * 99999)", "import os; os.kill(os.getpid(), 9)", "while 1: pass"}[random.IntN(3)], "timeout_ms": 100, "atomic": random.IntN(2) == 0, "stream": true})
	case 9:
		return call([]string{"kernel_restart", "kernel_stop", "kernel_interrupt", "kernel_variables", "history", "workspace_stop", "workspace_pause", "process_list"}[random.IntN(8)], nil)
	case 10:
		return call([]string{"tree_create", "tree_delete", "tree_diff"}[random.IntN(3)], O{"name": "side"})
	}
	return call("exec", O{"cmd": sleeper("7701") + " & sleep 0.01", "tree": []string{"main", "side"}[random.IntN(2)]})
}

func (s *storm) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *storm) current() (hub *hubtest.Process) {
	s.locked(func() { hub = s.hub })
	return hub
}

func (s *storm) proofs() (scripts []string) {
	s.locked(func() { scripts = s.acknowledged })
	return scripts
}

func (s *storm) count(outcome string) (n int) {
	s.locked(func() { n = s.answers[outcome] })
	return n
}

// session makes some calls on one connection, and may cancel them, stall or cut it.
func (s *storm) session(random *rand.Rand, hub *hubtest.Process) error {
	ctx, cancel := context.WithTimeout(context.Background(), hubtest.Patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, hub.URL+"/v1/ws?token="+hubtest.Token, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // that is the cut
	conn.SetReadLimit(-1)
	send := func(message O) { _ = conn.Write(ctx, websocket.MessageText, must(json.Marshal(message))) }
	open := map[int]*order{}
	for id := range 1 + random.IntN(5) {
		open[id] = s.order(random)
		open[id].message["id"] = id
		if send(open[id].message); random.IntN(6) == 0 {
			time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
			send(O{"cancel": id})
		}
	}
	if random.IntN(6) == 0 {
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
	}
	// The last call comes after all answers, so a message too many would come before its own.
	const last = 99
	for patience := []int{random.IntN(20), -1, -1, -1}[random.IntN(4)]; len(open) > 0 && patience != 0; patience-- {
		var message O
		_, frame, err := conn.Read(ctx)
		if err != nil {
			return fmt.Errorf("with %s open: %w", must(json.Marshal(open[slices.Min(slices.Collect(maps.Keys(open)))].message)), err)
		}
		must(0, json.Unmarshal(frame, &message))
		id := message.Int("id")
		if message["id"] == nil {
			return fmt.Errorf("the hub said goodbye: %s", frame)
		} else if open[id] == nil {
			s.t.Errorf("a message of no open call: %.300s", frame)
		} else if s.take(open[id], message) {
			if delete(open, id); len(open) == 0 && id != last {
				open[last] = &order{message: O{"id": last, "tool": "workspace_info"}}
				send(open[last].message)
			}
		}
	}
	return nil
}

// take checks a message, and reports whether it is the answer.
func (s *storm) take(o *order, message O) bool {
	switch data := message.Text("data"); {
	case message["event"] == nil:
	case message["stream"] != "stdout":
		return false
	case message.Int("offset")+message.Int("from") != o.next || message["event"] == "gap" && o.message["tool"] != "process_attach":
		s.t.Errorf("%v went from %d to %.200v", o.message, o.next, fmt.Sprint(message))
		fallthrough
	default:
		if at := o.next % len(s.counts); o.counting && !strings.HasPrefix((s.counts + s.counts)[at:], data) {
			s.t.Errorf("the stream is wrong at %d", o.next)
		}
		o.next += len(data) + message.Int("to") - message.Int("from")
		return false
	}
	succeeded := message["result"] != nil && message.At("result.success") != false
	if message.At("error.code") == "internal" || succeeded && o.counting && o.next != 20*len(s.counts) {
		s.t.Errorf("%v gave %.300v after %d bytes", o.message, fmt.Sprint(message), o.next)
	}
	s.locked(func() {
		s.answers[fmt.Sprint(o.message["tool"], " ", cmp.Or(message.Text("error.code"), "ok"))]++
		if succeeded && o.proof != "" {
			s.acknowledged = append(s.acknowledged, o.proof)
		}
	})
	return true
}

// footprint is what a hub holds.
func footprint(hub *hubtest.Process) string {
	request := must(http.NewRequest(http.MethodGet, hub.URL+"/metrics?token="+hubtest.Token, nil))
	response := must((&http.Transport{DisableKeepAlives: true}).RoundTrip(request)) //nolint:bodyclose // it is closed below
	defer response.Body.Close()
	page, pid := string(must(io.ReadAll(response.Body))), hub.Cmd.Process.Pid
	groups, _ := exec.Command("find", "/sys/fs/cgroup", "-name", fmt.Sprintf("sandhub-%d-*", pid)).Output()
	figures := regexp.MustCompile(`(?m)^(process_open_fds|sandhub_sessions|sandhub_workspaces_running|sandhub_workspaces_paused) .*`).FindAllString(page, -1)
	// Collecting the page starts a goroutine or two of its own.
	goroutines := must(strconv.Atoi(regexp.MustCompile(`(?m)^go_goroutines (\d+)`).FindStringSubmatch(page)[1]))
	return fmt.Sprint(goroutines, " goroutines ", figures, " supervisors ", supervisors(pid), " sleepers ", sleepers("7701"), " cgroups ", string(groups))
}

// The choices are seeded, and the interleaving is the scheduler's.
// It does not run in parallel, since it would then make far fewer calls in its time.
func TestAStormOfFaults(t *testing.T) {
	length, source := hubtest.Storm(t)
	binary, data := hubtest.Build(t), filepath.Join(hubtest.Dir(t), "data")
	// The budget holds one paused workspace with a Python kernel, but not two.
	serve := func() *hubtest.Process { return hubtest.Serve(t, binary, data, "--paused-memory-mb", "16") }
	s := &storm{t: t, counts: string(must(exec.Command("seq", "30000").Output())), hub: serve(), answers: map[string]int{}}
	before := footprint(s.hub)
	var sessions sync.WaitGroup
	ctx, calm := context.WithCancel(t.Context())
	stopWaking := s.keepWaking()
	defer stopWaking()
	defer sessions.Wait()
	defer calm()
	counters := []string{"python", "bash", "python"}
	for i, language := range counters {
		c := &counter{storm: s, workspace: fmt.Sprint("counter", i), language: language, random: source(uint64(100 + i))}
		s.post("default", "workspace_create", O{"name": c.workspace})
		sessions.Go(func() { c.run(ctx) })
	}
	versioners := []*versioner{{storm: s, workspace: "plain", dirs: "d ~/d ${TMPDIR:-/tmp}/d", random: source(200)}}
	s.post("default", "workspace_create", O{"name": "plain"})
	if bwrapWorks() {
		versioners = append(versioners, &versioner{storm: s, workspace: "on-image", dirs: "d ~/d /opt/d", random: source(201)})
		s.post("default", "workspace_create", with(hubtest.OnImage(t, hubtest.File("opt/d/new/0", "0")), O{"name": "on-image"}))
	}
	for _, v := range versioners {
		sessions.Go(func() { v.run(ctx) })
	}
	for worker := range uint64(8) {
		sessions.Go(func() {
			for random := source(worker + 1); ctx.Err() == nil; {
				if hub := s.current(); hub == nil {
					time.Sleep(10 * time.Millisecond)
				} else if err := s.session(random, hub); err != nil && s.current() == hub {
					t.Errorf("a live connection failed: %v", err)
				}
			}
		})
	}
	// The last hub lives through the second half, so that a leak has time to show.
	random, began, isLastHub := source(0), time.Now(), false
	unfinished := func() bool {
		elapsed := time.Since(began)
		return elapsed < length || (len(s.proofs()) == 0 || s.count("counter restored") == 0 || s.count("a restore") == 0) && elapsed < hubtest.Patience
	}
	for !isLastHub || unfinished() && !t.Failed() {
		time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
		hub, halfway := s.current(), time.Since(began) > length/2
		if victims := supervisors(hub.Cmd.Process.Pid); len(victims) > 0 && random.IntN(2) == 0 {
			_ = syscall.Kill(victims[random.IntN(len(victims))], syscall.SIGKILL)
		}
		if !isLastHub && (halfway || random.IntN(5) == 0) {
			s.locked(func() { s.hub = nil })
			if code := hub.Stop([]os.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[random.IntN(3)]); code > 0 {
				t.Errorf("the hub ended with %d: %s", code, must(exec.Command("tail", "-n", "40", hub.Log).Output()))
			}
			hub, isLastHub = serve(), halfway
			s.locked(func() { s.hub = hub })
		}
	}
	calm()
	sessions.Wait()
	stopWaking()

	admin := hubtest.Dial(t, s.hub.URL, "")
	same(t, admin.Sh("sort ran | uniq -d; set -e; "+strings.Join(s.proofs(), "\n")), "")
	if len(s.proofs()) == 0 {
		t.Error("nothing was acknowledged")
	}
	if s.count("counter restored") == 0 || s.count("a restore") == 0 {
		t.Error("no counter, or no snapshot, was restored")
	}
	for _, v := range versioners {
		v.finish()
	}
	eventually(t, "the snapshots' files are freed", func() bool { return len(must(filepath.Glob(data+"/snapshots/*"))) == 0 })
	t.Logf("answers: %v", s.answers)
	admin.Sh("true") // it renews the spare pipes, which a kernel may have taken
	admin.Call("workspace_stop")
	for i := range counters {
		admin.Call("workspace_stop", O{"workspace": fmt.Sprint("counter", i)})
	}
	admin.Drop()
	after := ""
	defer func() { t.Logf("before: %s\nafter:  %s", before, after) }()
	eventually(t, "the hub holds what it began with", func() bool {
		var was, is int
		var rest [2]string
		after = footprint(s.hub)
		_, rest[0], _ = strings.Cut(before, " ")
		_, rest[1], _ = strings.Cut(after, " ")
		_, _ = fmt.Sscan(before, &was)
		_, _ = fmt.Sscan(after, &is)
		return is <= was && rest[0] == rest[1]
	})
}
