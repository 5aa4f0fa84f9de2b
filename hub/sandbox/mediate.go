package sandbox

import (
	"context"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"sandhub/hub/intercept"
)

// Mediator answers more system calls of all of a sandbox's commands.
type Mediator struct {
	// Filter is the program that sends those calls to the hub.
	Filter []unix.SockFilter
	// Serve answers them until the listener ends. It must give each call that it would leave to the kernel to otherwise.
	Serve func(ctx context.Context, listener *os.File, otherwise func(*intercept.Call) error)
}

// mediate makes the supervisor send some of its commands' calls to the hub: those that set the setgid bit, and those of more rules.
//
// Linux allows a process only one filter with a listener. Some hosts have used that up, and git's stand-in needs
// it on a host directory. Then the setgid bit is simply refused, and a sandbox with more rules cannot start.
func (s *startup) mediate(spec Spec, more ...filterRule) {
	modeRules := func(action uint32) []filterRule {
		if spec.Image != nil {
			return append(chmodRules(action, unix.S_ISGID), setIDRules(action)...)
		}
		return chmodRules(action, unix.S_ISGID)
	}
	if more == nil {
		s.config.UnmediatedFilter = assemble(modeRules(failWith(unix.EPERM)), allowAll)
	}
	rest := allowAll
	if spec.Mediator != nil {
		rest = spec.Mediator.Filter
	} else if spec.Git.Socket != "" {
		return
	}
	// Once the hub's listener had closed, a command could otherwise add one that lets everything through.
	noListener := deny(unix.SYS_SECCOMP, hasAny(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER))
	s.config.MediatingFilter = assemble(slices.Concat(modeRules(unix.SECCOMP_RET_USER_NOTIF), more, []filterRule{noListener}), rest)
}

// serveCalls answers the calls on the supervisor's listener in the background, until the returned function is called.
func (s *Sandbox) serveCalls(mediator *Mediator) (stop func()) {
	listener := s.greeting.Listener
	if listener == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if mediator != nil {
			mediator.Serve(ctx, listener, s.decide)
		} else {
			intercept.Serve(ctx, listener, func(call *intercept.Call) { _ = call.Answer(s.decide(call)) }) // an interrupted call is repeated
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func (s *Sandbox) decide(call *intercept.Call) error {
	if mode, sets := setIDMode(call); sets {
		return s.chmod(call, mode)
	}
	if createsSetID(call) {
		return s.create(call)
	}
	if argument, signals := targetArguments[call.Number]; signals {
		return s.checkSignal(call, int(int32(call.Arguments[argument])))
	}
	return intercept.ErrPass
}

// AllowsSetgid reports whether commands can give directories the setgid bit.
func (s *Sandbox) AllowsSetgid() bool { return s.greeting.Listener != nil }
