package server_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"sandhub/hub"
	"sandhub/hub/cgroup"
	"sandhub/hub/sandbox"
	"sandhub/hub/workspace"
	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

type (
	O       = hubtest.Object
	Part    = hubtest.Part
	Options = hubtest.Options
)

var (
	expect     = hubtest.Expect
	eventually = hubtest.Eventually
)

func TestMain(m *testing.M) {
	must(0, os.Setenv("HOST_SECRET", "host-only-value")) // no sandbox may see it
	must(0, os.Setenv("BUILDAH_RUNTIME", "runc"))        // crun refuses a host that has cgroups of both versions
	// Under cgroup v2, a hub can take its cgroup only while it has no children.
	cgroup.Open()
	hubtest.Main(m)
}

// start returns a hub, and a session in its default workspace.
func start(t *testing.T, options ...Options) (*hubtest.Hub, *hubtest.Session) {
	t.Helper()
	h := hubtest.Start(t, options...)
	return h, h.Session("")
}

// connect is start for a test that needs only the session.
func connect(t *testing.T, options ...Options) *hubtest.Session {
	t.Helper()
	_, s := start(t, options...)
	return s
}

// inNew returns a session in a new workspace.
func inNew(h *hubtest.Hub, settings O) *hubtest.Session {
	return h.Session("workspace=" + h.Session("").Call("workspace_create", settings).Text("id"))
}

var bwrapWorks = sync.OnceValue(func() bool { return exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "true").Run() == nil })

// under returns the options of a hub with a backend, which the test needs.
func under(t *testing.T, backend sandbox.Kind) Options {
	t.Helper()
	if backend == sandbox.Bwrap && !bwrapWorks() || backend == sandbox.Landlock && sandbox.LandlockProblem() != nil {
		hubtest.Missing(t, "a working "+string(backend))
	}
	return Options{Hub: hub.Config{Sandbox: backend}}
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.400s, want %.400s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func has(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("no %q in %.600q", part, text)
	}
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q is in %.600q", part, text)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// gate is a script that waits until a test has made the file "go".
const gate = "until [ -e go ]; do sleep 0.01; done; "

// thisRun tells this run's processes from those of another run on the same machine.
var thisRun = fmt.Sprint(".", rand.Uint32())

// sleeper returns a command that sleeps for long, and that sleepers can find. Each test has its own number.
func sleeper(number string) string { return "sleep " + number + thisRun }

// sleepers counts the host's processes that run the sleeper with a number.
func sleepers(number string) (count int) {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(path); string(line) == "sleep\x00"+number+thisRun+"\x00" {
			count++
		}
	}
	return count
}

func awaitSleepers(t *testing.T, number string, count int) {
	t.Helper()
	eventually(t, "enough processes run the sleeper "+number, func() bool { return sleepers(number) == count })
}

// column joins one field of the objects in a list.
func column(list []O, field string) string {
	var texts []string
	for _, item := range list {
		texts = append(texts, item.Text(field))
	}
	return strings.Join(texts, " ")
}

func promises(h *hubtest.Hub, promise sandbox.Promise) bool {
	return slices.Contains(h.Core.Backend().Promises(), promise)
}

var withHostNetwork = Options{Hub: hub.Config{Network: &wire.Network{Mode: workspace.HostNetwork}}}

func openDescriptors() int { return len(must(os.ReadDir("/proc/self/fd"))) }

// onPython returns a session whose kernels run on an interpreter of the host, with its packages.
func onPython(t *testing.T, python string) (*hubtest.Hub, *hubtest.Session) {
	t.Helper()
	options := Options{}
	options.Hub.Mounts = []string{prefixOf(python)}
	h, s := start(t, options)
	useVenvOf(s, python)
	return h, s
}

func prefixOf(python string) string {
	return strings.TrimSpace(string(must(exec.Command(python, "-c", "import sys; print(sys.base_prefix)").Output())))
}

func useVenvOf(s *hubtest.Session, python string) {
	s.Sh(`"$P" -m venv --clear --system-site-packages --without-pip .venv`, O{"env": O{"P": python}})
}

func dataPython(t *testing.T) string {
	python := os.Getenv("DATA_PYTHON")
	if python == "" {
		hubtest.Missing(t, "an interpreter with numpy, pandas, pyarrow, polars, matplotlib, tqdm and IPython, named in DATA_PYTHON")
	}
	return python
}

func otherPythons(t *testing.T) []string {
	pythons := filepath.SplitList(os.Getenv("PYTHONS"))
	if len(pythons) == 0 {
		hubtest.Missing(t, "other interpreters, listed in PYTHONS")
	}
	return pythons
}
