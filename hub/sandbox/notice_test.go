package sandbox

import (
	"os"
	"runtime"
	"testing"

	"sandhub/hub/stream"
)

func TestANoticeReachesACommandThatIsStillStarting(t *testing.T) {
	hubEnd, commandEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer hubEnd.Close()
	defer commandEnd.Close()
	log := stream.NewBudget(1 << 20).NewLog(0)
	instance := NewInstance(nil, nil, nil, nil)

	if err := instance.BeginStart(t.Context()); err != nil {
		t.Fatal(err)
	}
	notified := make(chan struct{})
	go func() {
		defer close(notified)
		instance.Notify(1, "refused")
	}()
	for instance.starting.TryRLock() { // it fails once Notify is waiting
		instance.starting.RUnlock()
		select {
		case <-notified:
			t.Fatal("the notice was dropped")
		default:
			runtime.Gosched()
		}
	}
	instance.SetStderr(1, stream.NewPipe(hubEnd, log, nil), false)
	instance.EndStart()

	<-notified
	if got := string(tail(log, 100)); got != "refused\n" {
		t.Errorf("stderr is %q", got)
	}
}
