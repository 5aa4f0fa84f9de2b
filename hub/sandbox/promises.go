package sandbox

// Promise is something that a backend may enforce. The conformance tests check each that it makes.
type Promise string

// The promises.
const (
	HidesFiles     Promise = "hides the host's files, and other workspaces'"
	ReadOnlySystem Promise = "keeps the system read-only"
	GuardsSignals  Promise = "keeps signals inside"
	FiltersCalls   Promise = "filters system calls"
	CutsNetwork    Promise = "can cut off the network"
	OwnNetwork     Promise = "has a loopback of its own, and a proxy"
	HidesProcesses Promise = "hides the host's processes"
	HidesMetadata  Promise = "hides the names and guards the modes of the host's files"
	PrivateTemp    Promise = "has a private, bounded /tmp and /dev/shm"
	GuardsGit      Promise = "keeps a dir from giving the host's git a program"
)

// Promises lists what the backend enforces.
func (b Backend) Promises() []Promise {
	both := []Promise{HidesFiles, ReadOnlySystem, GuardsSignals, FiltersCalls, CutsNetwork}
	switch b {
	case Bwrap:
		return append(both, OwnNetwork, HidesProcesses, HidesMetadata, PrivateTemp, GuardsGit)
	case Landlock:
		return both
	}
	return nil
}

// Gaps says, a sentence each, what the backend does not cover for a sandbox of this spec.
func (b Backend) Gaps(spec Spec) (gaps []string) {
	if b == None {
		return []string{"Nothing is confined: commands have all the rights of the hub's user, and the host's network."}
	}
	if b == Landlock {
		gaps = append(gaps,
			"Commands see the host's processes and their command lines, and whether a path exists.",
			"/dev/shm is the host's, and neither it nor $TMPDIR is bounded.")
		if spec.User.UID == Self().UID || spec.Borrowed {
			gaps = append(gaps, "Commands can change the modes and times of their user's files anywhere, and the priorities and limits of that user's processes.")
		}
		if Self().UID == 0 && spec.User.UID != 0 {
			gaps = append(gaps, "To reach their directories, commands keep the capability to read whatever Landlock shows them, whatever its mode.")
		}
		if spec.Borrowed {
			gaps = append(gaps, "Commands can write all of .git, so they can give the host's git a program to run.")
		}
	}
	if spec.User.UID == 0 {
		gaps = append(gaps, "The directory is root's, so commands run as user 0, with no capabilities: they own the device files that they see.")
	}
	return gaps
}
