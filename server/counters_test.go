package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"sandhub/server/hubtest"
)

// post makes a call on the storm's current hub, and returns nil unless it gets a result.
func (s *storm) post(workspace, tool string, arguments O) O {
	hub := s.current()
	if hub == nil {
		time.Sleep(10 * time.Millisecond)
		return nil
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: hubtest.Patience}
	url := hub.URL + "/v1/tools/" + tool + "?token=" + hubtest.Token + "&workspace=" + workspace
	response, err := client.Post(url, "application/json", bytes.NewReader(must(json.Marshal(arguments))))
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var answer struct{ Result O }
	_ = json.NewDecoder(response.Body).Decode(&answer) // a hub can be killed while it answers
	return answer.Result
}

// keepWaking ends the pauses of the default workspace, in which all sessions could be waiting for frozen calls.
func (s *storm) keepWaking() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var waker sync.WaitGroup
	waker.Go(func() {
		for ctx.Err() == nil {
			s.post("default", "skill_list", O{})
			time.Sleep(100 * time.Millisecond)
		}
	})
	return func() {
		cancel()
		waker.Wait()
	}
}

// counter counts in a kernel of its own, while its workspace is paused, evicted, stopped and killed.
type counter struct {
	*storm
	workspace, language string
	random              *rand.Rand

	// step numbers the cells. A kernel records the step that began its count as its origin.
	step int
	// The last cell that was answered had these.
	answeredStep, origin, value int
}

var countingCode = map[string]string{
	"python": "state = globals().get('state') or [%d, 0]; state[1] += 1; print(*state)",
	"bash":   "state=(${state[0]-%d} $((${state[1]-0} + 1))); echo ${state[@]}",
}

func (c *counter) run(ctx context.Context) {
	for ctx.Err() == nil {
		c.increment()
		switch c.random.IntN(6) {
		case 0:
			c.post(c.workspace, "workspace_stop", O{})
		case 1:
			c.runProcessAcrossAPause()
		default:
			c.post(c.workspace, "workspace_pause", O{})
			time.Sleep(time.Duration(c.random.IntN(50)) * time.Millisecond)
		}
	}
}

func (c *counter) increment() {
	c.step++
	result := c.post(c.workspace, "kernel_run", O{"language": c.language, "code": fmt.Sprintf(countingCode[c.language], c.step)})
	var origin, value int
	if _, err := fmt.Sscan(result.Text("stdout"), &origin, &value); err != nil {
		return
	}
	lossReported := result["restarted"] == true && result["restored"] == nil
	outcome := "counter kept"
	var right bool
	switch origin {
	case c.origin: // a cell that got no answer may have run
		right = !lossReported && c.value < value && value <= c.value+c.step-c.answeredStep
	case c.step:
		outcome = "counter lost"
		right = value == 1 && (lossReported || c.answeredStep == 0)
	default: // the answer with the news never arrived
		right = origin > c.answeredStep && value <= 1+c.step-origin
	}
	if !right || result["lost"] != nil {
		c.t.Errorf("%s had counted to %d from step %d at step %d, and step %d gave %v", c.workspace, c.value, c.origin, c.answeredStep, c.step, result)
	}
	if result["restored"] == true {
		outcome = "counter restored"
	}
	c.locked(func() { c.answers[outcome]++ })
	c.answeredStep = c.step
	c.origin = origin
	c.value = value
}

// runProcessAcrossAPause checks that a process runs a second time only if its stderr says so.
func (c *counter) runProcessAcrossAPause() {
	hub := c.current()
	ledger := fmt.Sprint("runs", c.step)
	process := O{"id": c.post(c.workspace, "exec", O{"cmd": "echo >>" + ledger + "; sleep 0.05", "detach": true})["id"]}
	c.post(c.workspace, "workspace_pause", O{})
	time.Sleep(time.Duration(c.random.IntN(50)) * time.Millisecond)
	if c.post(c.workspace, "process_wait", process)["running"] != false {
		return
	}
	output := c.post(c.workspace, "process_output", process)
	runs, err := strconv.Atoi(strings.TrimSpace(c.post(c.workspace, "exec", O{"cmd": "wc -l <" + ledger}).Text("stdout")))
	if output == nil || err != nil || c.current() != hub { // a kill of the hub loses output
		return
	}
	if announced := 1 + strings.Count(output.Text("stderr"), "starts again"); runs > announced {
		c.t.Errorf("a process of %s ran %d times, and its stderr is %q", c.workspace, runs, output.Text("stderr"))
	}
	c.locked(func() { c.answers["process across a pause"]++ })
}
