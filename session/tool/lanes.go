package tool

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"sandhub/kernel"
)

// lanes keeps the order of a caller's calls that feed one target.
type lanes struct {
	mu     sync.Mutex
	queues map[string][]chan struct{} // the first of each is closed: that call has the turn
	// subscribed, unless nil, closes when the latest subscription has begun, or failed to.
	subscribed chan struct{}
}

// joinLanes fixes a call's place. One that is not concurrent may have long to wait for its start, so no other waits for its subscription.
func (c *Caller) joinLanes(call *Call, concurrent bool) {
	var names []string
	subscribing := false
	feeds := func(target ...string) {
		if name := c.canonical(call.target.Workspace) + "\x00" + strings.Join(target, "\x00"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	switch tool, text := c.table.byName[call.name], call.arguments.text; {
	case tool == nil:
	case tool.Has(subscribes):
		subscribing = concurrent
	case tool.Has(feedsProcess):
		feeds(text("id"))
	case tool.Has(keystroke): // sizes keep their order too, but do not wait behind a full input
		feeds(text("id"), "", tool.Name)
	case tool.Has(feedsKernel) || call.arguments.fields["stateful"] == true:
		feeds(call.target.Tree, cmp.Or(text("kernel"), text("language"), kernel.Python))
		if text("to") != "" {
			feeds(call.target.Tree, text("to"))
		}
	}
	call.turns, call.leaveLanes = c.lanes.join(names, subscribing)
}

// join returns channels that have all closed when it is the call's turn. leave can be repeated.
func (l *lanes) join(names []string, subscribing bool) (turns []chan struct{}, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queues == nil {
		l.queues = map[string][]chan struct{}{}
	}
	for _, name := range names {
		turn := make(chan struct{})
		l.queues[name] = append(l.queues[name], turn)
		turns = append(turns, turn)
		if len(l.queues[name]) == 1 {
			close(turn)
		}
	}
	if l.subscribed != nil {
		turns = append(turns, l.subscribed)
	}
	var subscribed chan struct{}
	if subscribing {
		subscribed = make(chan struct{})
		l.subscribed = subscribed
	}
	return turns, sync.OnceFunc(func() {
		if subscribing {
			close(subscribed)
		}
		for i, name := range names {
			l.leave(name, turns[i])
		}
	})
}

func (l *lanes) leave(name string, turn chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.queues[name]
	switch i := slices.Index(queue, turn); {
	case len(queue) == 1:
		delete(l.queues, name)
	case i == 0:
		l.queues[name] = queue[1:]
		close(queue[1])
	default:
		l.queues[name] = slices.Delete(queue, i, i+1)
	}
}
