package session

import (
	"sync"
	"sync/atomic"

	"sandhub/session/wire"
)

const (
	// queueRoom is how many bytes of work may wait their turn before the session stops reading.
	queueRoom = wire.MaxMessage
	// workOverhead is what a piece of work counts for, beyond its message.
	workOverhead = 1 << 10
)

// queue runs work in turn. It has a goroutine only while it has work.
type queue struct {
	// tasks waits for the goroutine. full is set while add blocks.
	tasks *sync.WaitGroup
	full  *atomic.Bool

	mu      sync.Mutex
	room    *sync.Cond
	waiting []work
	size    int
	running bool
}

type work struct {
	run  func()
	size int
}

func newQueue(s *session) *queue {
	q := &queue{tasks: &s.tasks, full: &s.socket.notReading}
	q.room = sync.NewCond(&q.mu)
	return q
}

// add blocks while the queue is full, which slows the client to the pace of the work. Work must
// return promptly once the session has ended.
func (q *queue) add(size int, run func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.size > queueRoom {
		q.full.Store(true)
		q.room.Wait()
		q.full.Store(false)
	}
	q.waiting = append(q.waiting, work{run, size + workOverhead})
	q.size += size + workOverhead
	if !q.running {
		q.running = true
		q.tasks.Go(q.drain)
	}
}

func (q *queue) drain() {
	growStack(0)
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		next := q.waiting[0]
		q.waiting[0] = work{}
		q.waiting = q.waiting[1:]
		q.size -= next.size
		q.room.Signal()
		q.mu.Unlock()
		next.run()
		q.mu.Lock()
	}
	q.waiting = nil
	q.running = false
}
