package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The first versions of Landlock's ABI that confine truncation, the ioctls of devices, and signals.
const (
	truncateABI = 3
	ioctlABI    = 5
	signalABI   = 6
)

// The rights that a rule can grant.
const (
	readFiles = ll.AccessFSExecute | ll.AccessFSReadFile
	readAll   = readFiles | ll.AccessFSReadDir
	useDevice = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev
	handled   = ll.AccessFSIoctlDev<<1 - 1
	writeAll  = handled &^ (ll.AccessFSMakeChar | ll.AccessFSMakeBlock | ll.AccessFSIoctlDev)
)

type rule struct {
	path   string
	rights uint64
}

// LandlockProblem says why Landlock cannot confine a sandbox on this kernel, or is nil.
func LandlockProblem() error {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return fmt.Errorf("this kernel has no Landlock (%w); it needs Linux 6.2, with landlock among the modules of the boot option lsm=", err)
	}
	if abi < truncateABI {
		return fmt.Errorf("this kernel has Landlock ABI %d, which lets a command truncate any of its user's files; ABI %d came with Linux 6.2", abi, truncateABI)
	}
	return nil
}

// landlock confines a sandbox with Landlock and seccomp. It needs no namespaces.
type landlock struct {
	host
	abi int
	// rules are those that all sandboxes share.
	rules []rule
}

func (*landlock) Kind() Kind { return Landlock }

func (*landlock) Promises() []Promise {
	return []Promise{HidesFiles, ReadOnlySystem, GuardsSignals, FiltersCalls, CutsNetwork}
}

func (*landlock) Gaps(spec Spec) []string {
	gaps := []string{
		"Commands see the host's processes and their command lines, whether a path exists, and all of /etc that anybody may read.",
		"/dev/shm is the host's, and is not bounded.",
	}
	if spec.User.UID == Self().UID || spec.Borrowed {
		gaps = append(gaps, "Commands can change the modes and times of their user's files anywhere, and the priorities and limits of that user's processes.")
	}
	if Self().UID == 0 && spec.User.UID != 0 {
		gaps = append(gaps, "To reach their directories, commands keep the capability to read whatever Landlock shows them, whatever its mode.")
	}
	if spec.Borrowed {
		gaps = append(gaps, "Commands can write all of .git, so they can give the host's git a program to run.")
	}
	return append(gaps, rootGaps(spec)...)
}

func (l *landlock) View(spec Spec) View { return l.hostView(spec) }

func (*landlock) explainFailure(err error) error { return err }

func (l *landlock) confine(spec Spec, start *startup) error {
	rulesets, err := l.rulesets(spec)
	if err != nil {
		return err
	}
	start.arguments = []string{start.command.passAndClose(rulesets[0])}
	start.configFiles = append(start.configFiles, rulesets[1])
	start.config.Filter = assemble(append(denials(spec), withoutNamespaces(spec.HostNetwork)...), allowAll)
	if l.abi < signalABI {
		start.mediate(spec, signalRules()...)
	} else {
		start.mediate(spec)
	}
	start.config.HostNetwork = true
	return nil
}

func newLandlock(h host) (Backend, error) {
	l := &landlock{host: h}
	l.abi, _ = ll.LandlockGetABIVersion() // LandlockProblem reports a failure
	l.abi = min(l.abi, cmp.Or(h.options.MaxLandlockABI, l.abi))
	closed := append([]string{l.options.Hidden}, l.options.Secrets...)
	for _, secret := range findSecrets("/etc") {
		closed = append(closed, secret.path)
	}
	l.rules = []rule{{"/proc", readAll}, {l.options.Support, readAll}, {"/dev/shm", writeAll &^ ll.AccessFSReadDir}}
	for _, dir := range slices.Concat(systemDirs, l.toolchains.prefixes, l.options.Mounts, []string{"/etc", resolverFile()}) {
		l.rules = append(l.rules, readAround(dir, closed)...)
	}
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		l.rules = append(l.rules, rule{"/dev/" + device, useDevice})
	}
	return l, LandlockProblem()
}

// readAround lets all beneath path be read but what is closed. Rules can only allow, so a directory
// that holds something closed gets a rule for each of its other entries.
func readAround(path string, closed []string) (rules []rule) {
	if slices.Contains(closed, path) {
		return nil
	}
	if !slices.ContainsFunc(closed, func(other string) bool { return Contains(path, other) }) {
		return []rule{{path, readAll}}
	}
	if !Contains(path, closed[0]) { // the right to list would reach into the data directory too
		rules = append(rules, rule{path, ll.AccessFSReadDir})
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			rules = append(rules, readAround(filepath.Join(path, entry.Name()), closed)...)
		}
	}
	return rules
}

// rulesets returns the supervisor's ruleset, and a narrower one for its commands. Those cannot
// signal the supervisor, nor open the host's terminals, among which it has to make theirs.
func (l *landlock) rulesets(spec Spec) (sets []*os.File, err error) {
	defer func() {
		if err != nil {
			closeFiles(sets)
		}
	}()
	attributes := &ll.RulesetAttr{HandledAccessFS: handled}
	if l.abi < ioctlABI { // commands can open only harmless devices
		attributes.HandledAccessFS &^= ll.AccessFSIoctlDev
	}
	if l.abi >= signalABI {
		attributes.Scoped = ll.ScopeSignal | ll.ScopeAbstractUnixSocket
	}
	add := func(r rule, sets []*os.File) {
		r.rights &= attributes.HandledAccessFS
		err = errors.Join(err, r.addTo(sets))
	}
	for range 2 {
		fd, err := ll.LandlockCreateRuleset(attributes, 0)
		if err != nil {
			return sets, fmt.Errorf("making a Landlock ruleset: %w", err)
		}
		sets = append(sets, os.NewFile(uintptr(fd), "ruleset"))
	}
	for _, r := range slices.Concat(l.rules, []rule{{spec.Files, writeAll}, {spec.Home, writeAll}, {spec.State, writeAll}, {spec.Temp, writeAll}}, gitRules(spec.Git)) {
		add(r, sets)
	}
	for _, mount := range spec.Mounts {
		add(rule{mount.Source, readAll}, sets)
	}
	add(rule{"/dev/ptmx", useDevice}, sets[:1])
	add(rule{"/dev/pts", useDevice}, sets[:1])
	add(rule{filepath.Dir(spec.Home), ll.AccessFSReadDir}, sets[:1]) // for an edit that spans the files and the home
	return sets, err
}

// addTo passes over a path that is missing or a link: a rule on a link would allow its target.
func (r rule) addTo(sets []*os.File) error {
	fd, err := unix.Open(r.path, unix.O_PATH|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil // with no rule, it is out of reach
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		r.rights &= readFiles | useDevice
	}
	for _, set := range sets {
		if err := ll.LandlockAddPathBeneathRule(int(set.Fd()), &ll.PathBeneathAttr{ParentFd: fd, AllowedAccess: r.rights}, 0); err != nil {
			return fmt.Errorf("a Landlock rule for %s: %w", r.path, err)
		}
	}
	return nil
}

// resolverFile is the real resolv.conf, which often lies under /run.
func resolverFile() string {
	path, _ := filepath.EvalSymlinks("/etc/resolv.conf")
	return path
}
