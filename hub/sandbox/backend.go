package sandbox

import (
	"os"

	"sandhub/hub/supervisor"
)

// Kind is the name of a backend.
type Kind string

// The kinds of backend. Auto chooses the best one that works, but never None.
const (
	Auto     Kind = "auto"
	Bwrap    Kind = "bwrap"
	Landlock Kind = "landlock"
	None     Kind = "none"
)

// Backend is a way to confine a supervisor and its commands.
type Backend interface {
	Kind() Kind
	// Promises lists what the backend enforces.
	Promises() []Promise
	// Gaps says what the backend does not cover for a sandbox of this spec, in a sentence each.
	Gaps(Spec) []string
	// View returns the paths at which commands see the directories of a spec.
	View(Spec) View

	// confine adds the confinement to a supervisor that is about to start.
	confine(Spec, *startup) error
	// explainFailure adds the remedy to the error of a first sandbox that did not start.
	explainFailure(error) error
}

var backends = map[Kind]func(host) (Backend, error){
	Bwrap:    newBwrap,
	Landlock: newLandlock,
	None:     newUnconfined,
}

// Confines reports whether a backend enforces anything.
func Confines(backend Backend) bool { return len(backend.Promises()) > 0 }

// startup is how a supervisor is to be started.
type startup struct {
	// command holds what comes before the supervisor on the command line, and arguments what comes after it.
	command   commandLine
	arguments []string
	// config is sent to the supervisor once it runs, together with configFiles.
	config      supervisor.Config
	configFiles []*os.File
	// program is the path of this program, for the processes of the command line.
	program string
	// mounting is nil unless the sandbox has overlays.
	mounting *mounting
}

// unconfined is the backend that confines nothing.
type unconfined struct{ host }

func newUnconfined(h host) (Backend, error) { return unconfined{h}, nil } //nolint:unparam // backends fixes the signature

func (unconfined) Kind() Kind          { return None }
func (unconfined) Promises() []Promise { return nil }

func (unconfined) Gaps(Spec) []string {
	return []string{"Nothing is confined: commands have all the rights of the hub's user, and the host's network."}
}

func (u unconfined) View(spec Spec) View { return u.hostView(spec) }

func (unconfined) confine(_ Spec, start *startup) error {
	start.config.HostNetwork = true
	return nil
}

func (unconfined) explainFailure(err error) error { return err }

// hostView is the view of a sandbox that has no mounts of its own.
func (h host) hostView(spec Spec) View {
	return View{Files: spec.Files, Home: spec.Home, State: spec.State, Support: h.options.Support, Temp: spec.Temp}
}

// rootGaps is the gap of every backend whose commands run as root.
func rootGaps(spec Spec) []string {
	if spec.User.UID != 0 {
		return nil
	}
	return []string{"The directory is root's, so commands run as user 0, with no capabilities: they own the device files that they see."}
}
