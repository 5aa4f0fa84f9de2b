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
	PrivateTemp    Promise = "has a private /tmp, and a private, bounded /dev/shm"
	GuardsGit      Promise = "keeps a dir from giving the host's git a program"
)
