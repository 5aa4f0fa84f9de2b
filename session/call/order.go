package call

import (
	"slices"
	"sync"
)

// Order returns the names of the queues that a call must wait in, given its unchecked arguments and its
// tree. Calls of one caller that share a queue in a workspace take effect in the order sent. The names must differ.
type Order func(arguments Fields, tree string) []string

// queues keeps the order of one caller's calls.
type queues struct {
	mu sync.Mutex
	// byName has a channel for each waiting call. The first of each queue is closed, since that call has the turn.
	byName map[string][]chan struct{}
	// subscribed, unless nil, closes when the latest subscription has begun, or has failed.
	subscribed chan struct{}
}

// join returns channels that have all closed when it is the call's turn. leave can be called more than once.
func (q *queues) join(names []string, subscribes bool) (turns []chan struct{}, leave func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byName == nil {
		q.byName = map[string][]chan struct{}{}
	}
	for _, name := range names {
		turn := make(chan struct{})
		q.byName[name] = append(q.byName[name], turn)
		turns = append(turns, turn)
		if len(q.byName[name]) == 1 {
			close(turn)
		}
	}
	if q.subscribed != nil {
		turns = append(turns, q.subscribed)
	}
	var subscribed chan struct{}
	if subscribes {
		subscribed = make(chan struct{})
		q.subscribed = subscribed
	}
	return turns, sync.OnceFunc(func() {
		if subscribes {
			close(subscribed)
		}
		for i, name := range names {
			q.leave(name, turns[i])
		}
	})
}

func (q *queues) leave(name string, turn chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.byName[name]
	position := slices.Index(queue, turn)
	switch {
	case len(queue) == 1:
		delete(q.byName, name)
	case position == 0:
		q.byName[name] = queue[1:]
		close(queue[1])
	default:
		q.byName[name] = slices.Delete(queue, position, position+1)
	}
}
