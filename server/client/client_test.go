package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"sandhub/server/client"
	"sandhub/server/hubtest"
	"sandhub/session/tool"
	"sandhub/session/wire"
)

func TestMain(m *testing.M) { hubtest.Main(m) }

// holdLock prints a line, then holds a lock for as long as it lives.
var holdLock = wire.Exec{Cmd: wire.Cmd{Script: "flock lock sh -c 'echo held; sleep 600'"}, TimeoutMS: 600_000}

func script(text string) wire.Exec { return wire.Exec{Cmd: wire.Cmd{Script: text}} }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func refused(t *testing.T, err error, code wire.Code) {
	t.Helper()
	if problem, ok := errors.AsType[*wire.Error](err); !ok || problem.Code != code {
		t.Errorf("got %v, want the code %s", err, code)
	}
}

func dial(t *testing.T, config client.Config) *client.Client {
	t.Helper()
	config.Token = hubtest.Token
	c, err := client.Dial(t.Context(), config)
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func download(t *testing.T, c *client.Client, path string) string {
	t.Helper()
	file, err := c.Download(t.Context(), path)
	check(t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	check(t, err)
	return string(content)
}

func TestConstantsHaveTheTypesOfTheTable(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("tools.go")
	check(t, err)
	rows := map[string]string{}
	for _, family := range tool.Families() {
		for _, row := range family.Tools {
			rows[row.Name] = row.Input().Title + " " + row.Results[0].Schema().Title
		}
	}
	constants := regexp.MustCompile(`Tool\[wire\.(\w+), wire\.(\w+)\] += "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	equal(t, len(constants), strings.Count(string(source), "Tool["))
	for _, constant := range constants {
		unfiltered := strings.NewReplacer("WorkspaceFilter", "None", "EventFilter", "Target")
		if types, have := rows[constant[3]], constant[1]+" "+constant[2]; have != types && have != unfiltered.Replace(types) {
			t.Errorf("%s, but the table has %q", constant[0], types)
		}
	}
}

func TestDialSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{Direct: true})
	_, err := client.Dial(t.Context(), client.Config{URL: h.URL, Token: "wrong"})
	refused(t, err, wire.Unauthorized)
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	h.Stop()
	for address, words := range map[string]string{h.URL: "refused", other.URL: "something else answers", "nowhere": "looks like", h.URL + "?token=secret": "looks like"} {
		if _, err := client.Dial(t.Context(), client.Config{URL: address}); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestARefusalLeavesTheClientUsable(t *testing.T) {
	t.Parallel()
	c := dial(t, client.Config{URL: hubtest.Start(t).URL})
	_, err := client.Tool[any, any]("exce").Call(t.Context(), c, nil)
	refused(t, err, wire.UnknownTool)
	_, err = client.Write.Call(t.Context(), c, wire.Write{Path: "big", Content: strings.Repeat("x", wire.MaxMessage)})
	refused(t, err, wire.Limit)
	written, err := client.Write.Call(t.Context(), c, wire.Write{Path: "big", Content: strings.Repeat("x", 1<<20)})
	check(t, err)
	equal(t, written.Size, 1<<20)
}

func TestEndingAContextOrTheClientKillsTheJob(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	for _, want := range []error{context.Canceled, client.ErrClosed} {
		c := dial(t, client.Config{URL: h.URL})
		ctx, end := context.WithCancel(t.Context())
		defer end()
		if errors.Is(want, client.ErrClosed) {
			end = c.Close
		}
		var ending sync.WaitGroup
		stream := client.Exec.Stream(ctx, c, holdLock)
		for range stream.Events() {
			ending.Go(end)
		}
		ending.Wait()
		if _, err := stream.Result(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		h.Session("").Sh("flock lock true")
	}
}

func TestAStalledStreamHoldsUpNoOtherCallAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := dial(t, client.Config{URL: hubtest.Start(t).URL})
	size := 0
	for event := range client.Exec.Stream(t.Context(), c, script("head -c 40000000 /dev/zero")).Events() {
		if size == 0 {
			ran, err := client.Exec.Call(t.Context(), c, script("echo free"))
			check(t, err)
			equal(t, ran.Stdout, "free\n")
		}
		size += len(event.(wire.Output).Data)
	}
	equal(t, size, 40_000_000)
}

func TestCopyReportsAGap(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	s := h.Session("")
	process := s.Detach("head -c 5000000 /dev/zero")
	s.Call("process_wait", process)
	args := wire.ProcessAttach{ProcessRef: wire.ProcessRef{ID: process.Text("id")}}
	if _, err := client.ProcessAttach.Stream(t.Context(), dial(t, client.Config{URL: h.URL}), args).Copy(io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Error(err)
	}
}

func TestTransfersKeepOddNamesAndAFailedOneChangesNothing(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	const workspace, name = "a b&c=?#", "dir/100% ?#&é+.txt"
	h.Session("").Call("workspace_create", hubtest.Object{"name": workspace})
	c := dial(t, client.Config{URL: h.URL, Workspace: workspace})
	check(t, c.Upload(t.Context(), name, strings.NewReader("\x00\xff")))
	if c.Upload(t.Context(), name, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrNoProgress))) == nil {
		t.Error("a broken upload succeeded")
	}
	equal(t, download(t, c, name), "\x00\xff")
	equal(t, h.Session("").Sh("ls dir", hubtest.Object{"workspace": workspace}), "100% ?#&é+.txt\n")
	_, err := c.Download(t.Context(), "missing")
	refused(t, err, wire.NotFound)
}
