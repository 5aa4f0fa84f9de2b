package files

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"sandhub/hub/pattern"
	"sandhub/session/wire"
)

// maxSearchSkipBytes limits the JSON size of the skipped paths that list and grep report.
const maxSearchSkipBytes = 8 << 10

var errDenied = errors.New("the hub's policy denies it")

// withDenyRules returns a view of the tree that refuses or skips the paths that the globs cover. See
// pattern.PathRule.
func (t *Tree) withDenyRules(globs []string) (*Tree, error) {
	view := *t
	for _, glob := range globs {
		rule, err := pattern.NewPathRule(glob)
		if err != nil {
			return nil, err
		}
		view.deny = append(view.deny, rule)
	}
	return &view, nil
}

func (t *Tree) denied(name string) bool {
	return slices.ContainsFunc(t.deny, func(rule pattern.PathRule) bool { return rule.Covers(filepath.Join(t.dir, name)) })
}

// skipList collects the paths that an operation has skipped. It is safe for concurrent use.
type skipList struct {
	mu    sync.Mutex
	room  int
	skips wire.Skips
}

func (l *skipList) add(name string, why error) {
	if errno, ok := errors.AsType[syscall.Errno](why); ok {
		why = errno
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.room -= len(`{"path":"","reason":""},`) + jsonSize(name) + jsonSize(why.Error())
	if l.room < 0 {
		l.skips.SkippedMore++
		return
	}
	l.skips.Skipped = append(l.skips.Skipped, wire.Skip{Path: name, Reason: why.Error()})
}

// sorted returns the sorted list. Call it only after the last add.
func (l *skipList) sorted() wire.Skips {
	slices.SortFunc(l.skips.Skipped, func(a, b wire.Skip) int { return strings.Compare(a.Path, b.Path) })
	return l.skips
}
