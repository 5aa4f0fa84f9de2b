package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"

	"sandhub/hub"
	"sandhub/hub/cgroup"
	"sandhub/hub/files"
	"sandhub/hub/process"
	"sandhub/hub/sandbox"
	"sandhub/hub/workspace"
	"sandhub/kernel"
)

const cgroupRemedy = "Give the hub a cgroup of its own: run it as a systemd service with Delegate=yes, or as\n" +
	"  systemd-run --user --scope -p Delegate=yes sandhub serve"

// doctorCommand finds out by trying: it opens hubs of its own, in a temporary directory.
type doctorCommand struct{}

// finding prints a line, and if there is a problem, its remedy.
func finding(subject, good string, problem error, remedy string) {
	if problem == nil {
		fmt.Printf("  ok       %-11s %s\n", subject, good)
		return
	}
	text := strings.TrimSpace(problem.Error() + "\n" + remedy)
	fmt.Printf("  missing  %-11s %s\n", subject, strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", 23)))
}

// Run is called by kong.
func (doctorCommand) Run() error {
	dir, err := os.MkdirTemp("", "sandhub-doctor-")
	if err != nil {
		return err
	}
	defer files.RemoveAll(dir) //nolint:errcheck // it is temporary
	var best *hub.Hub
	fmt.Println("Confinement")
	for _, backend := range []sandbox.Kind{sandbox.Bwrap, sandbox.Landlock, sandbox.None} {
		if backend == sandbox.None && best != nil {
			break
		}
		h, err := hub.Open(hub.Config{DataDir: dir + "/" + string(backend), Sandbox: backend, Log: slog.New(slog.DiscardHandler)})
		if backend != sandbox.None {
			finding(string(backend), "works, with seccomp", err, "")
		} else if err != nil {
			return err
		}
		if err == nil {
			defer h.Close()
			if best == nil {
				best = h
			}
		}
	}
	return examine(best)
}

func examine(h *hub.Hub) error {
	w, _ := h.Workspace(hub.DefaultWorkspace)
	_, err := exec.LookPath("nsenter")
	finding("nsenter", "lets trees share a network, and guards submodules", err, "Install util-linux, for tree_create, and for a dir with submodules or core.hooksPath.")
	_, err = exec.LookPath("buildah")
	finding("buildah", "is there for --container-builds", err, "Install it only if you want --container-builds.")

	fmt.Println("\nImages and snapshots")
	finding("images", "can be a workspace's system", h.ImageProblem(), "Workspaces with no image, and their snapshots, work even so.")
	branches := "get copies of their files, which are quick and take no room on XFS and btrfs"
	if h.OverlaysFiles() {
		branches = "share their files with the snapshot"
	}
	finding("branches", branches, nil, "")

	fmt.Println("\nLimits")
	groups := h.Cgroups()
	remedy := cgroupRemedy
	for _, controller := range []string{cgroup.Memory, cgroup.CPU, cgroup.PIDs} {
		var problem error
		if !groups.Has(controller) {
			problem = groups.Problem
		}
		finding(controller, fmt.Sprintf("by cgroup v%d", groups.Version()), problem, remedy)
		if problem != nil {
			remedy = ""
		}
	}

	fmt.Println("\nInterpreters, as a sandbox sees them")
	lease, err := w.Use(context.Background(), w.Main(), workspace.WakeAll)
	if err != nil {
		return err
	}
	defer lease.Release()
	for _, check := range [][]string{
		{kernel.Python, "python3 -c 'import sys; assert sys.version_info >= (3, 9); print(sys.version.split()[0], sys.executable)'", "Install Python 3.9 or later, and put it on the hub's PATH."},
		{kernel.JavaScript, `node -p 'assert(parseInt(process.versions.node) >= 20), process.version + " " + process.execPath'`, "Install Node 20 or later, and put it on the hub's PATH."},
		{kernel.Bash, `echo "$BASH_VERSION $BASH"`, ""},
	} {
		out, ending, err := lease.Run(context.Background(), process.Command{Script: check[1]})
		if err == nil && ending.ExitCode != 0 {
			err = errors.New("there is none, or it is too old")
		}
		finding(check[0], strings.TrimSpace(string(out)), err, check[2])
	}
	languages, err := lease.Languages(context.Background())
	languages = slices.DeleteFunc(languages, func(name string) bool { return slices.Contains(kernel.BuiltIn, name) })
	if err == nil && len(languages) == 0 {
		err = errors.New("no Jupyter kernel is installed")
	}
	finding("jupyter", strings.Join(languages, ", "), err, "For R or Julia, install jupyter_client and the language's kernel.")

	if !sandbox.Confines(h.Backend()) {
		return errors.New("nothing on this machine can confine a command, so the hub starts only with --sandbox none")
	}
	fmt.Printf("\nsandhub serve will use %s, with the network %s.\n", h.Backend().Kind(), describeNetwork(w.Network()))
	for _, gap := range w.Unenforced(w.Main()) {
		fmt.Println("  !", gap)
	}
	return nil
}
