package kernel

import (
	"slices"
	"sync"

	"sandhub/session/wire"
)

// MaxKernels is how many kernels can run in a workspace.
const MaxKernels = 16

// Quota counts the running kernels of all sets in a workspace. The zero value is ready to use.
type Quota struct {
	mu       sync.Mutex
	starting int
	started  []*Kernel
}

// reserve takes a place for a kernel that is about to start. Either fill or cancel must follow.
func (q *Quota) reserve() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.started = slices.DeleteFunc(q.started, func(k *Kernel) bool { return !k.Alive() })
	if q.starting+len(q.started) >= MaxKernels {
		return wire.Limit.Errorf("%d kernels are running in this workspace, which is the limit; end one with kernel_stop", MaxKernels)
	}
	q.starting++
	return nil
}

// fill gives a reserved place to a kernel, for as long as that is alive.
func (q *Quota) fill(k *Kernel) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.starting--
	q.started = append(q.started, k)
}

func (q *Quota) cancel() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.starting--
}
