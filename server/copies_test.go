package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"sandhub/server/hubtest"
)

const manyFiles = "for d in {100..119}; do mkdir d$d; touch d$d/{1..50}; done; touch a"

func TestACopyIsOfOneMoment(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh(manyFiles)
	mover := s.Detach(`python3 -c "import os` + "\nprint('up')\n" + `while True: os.rename('a', 'z'); os.rename('z', 'a')"`)
	s.Call("process_wait", mover, patiently, O{"pattern": "up"})
	const count = "ls | grep -c '^[az]$'"
	for n := range 3 {
		name := fmt.Sprint("t", n)
		s.Call("tree_create", O{"name": name})
		same(t, s.Sh(count, O{"tree": name}), "1\n")
		same(t, inNew(h, O{"from": "default"}).Sh(count), "1\n")
	}
	s.Sh("until [ -e a ]; do :; done; until [ -e z ]; do :; done") // the source runs on
	s.Call("workspace_pause")
	inNew(h, O{"from": "default"})
	expect(t, s.Call("workspace_info"), O{"paused": true})
}

func TestACopyOfAHostDirectoryThatKeepsChangingIsWholeOrRefused(t *testing.T) {
	t.Parallel()
	dir := hubtest.Dir(t)
	s := inNew(hubtest.Start(t), O{"dir": dir})
	s.Sh(manyFiles)
	stop := make(chan struct{})
	var mover sync.WaitGroup
	mover.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
				must(0, os.Rename(filepath.Join(dir, "a"), filepath.Join(dir, "d119/z")))
				must(0, os.Rename(filepath.Join(dir, "d119/z"), filepath.Join(dir, "a")))
			}
		}
	})
	_, answer := s.Finish(s.Send("tree_create", O{"name": "busy"}))
	close(stop)
	mover.Wait()
	if answer["error"] != nil {
		expect(t, answer, O{"error.code": "conflict", "error.message": Part("changed while")})
		s.Call("tree_create", O{"name": "busy"})
	}
	same(t, s.Sh("find . -type f | wc -l", O{"tree": "busy"}), "1001\n")
}

func TestACopyDuringADeleteIsWholeOrRefused(t *testing.T) {
	t.Parallel()
	s := connect(t)
	source := O{"workspace": s.Call("workspace_create")["id"]}
	s.Sh(manyFiles, source)
	copying := s.Send("workspace_create", O{"from": source["workspace"], "name": "copy"})
	s.Sh("true")
	s.Call("workspace_delete", source)
	if _, answer := s.Finish(copying); answer["error"] != nil {
		expect(t, answer, O{"error.code": "not_found"})
	} else {
		same(t, s.Sh("find . -type f | wc -l", O{"workspace": "copy"}), "1001\n")
	}
}

func TestACopyHasLinksHolesTheHomeAndTheSkills(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	source := inNew(h, O{"name": "source", "env": O{"FIRST": "1", "BOTH": "old"}})
	source.Sh("echo one >a; mkdir -m 3777 sub; ln a sub/b; truncate -s 1G ~/sparse; echo installed >~/package; touch $TMPDIR/mine")
	source.Sh(`python3 -c 'import os; os.setxattr("a", "user.origin", b"kept")'`)
	source.Call("skill_save", O{"name": "greet", "description": "", "cmd": "echo hi"})
	source.Call("tree_create", O{"name": "side"})
	inNew(h, O{"name": "copy", "from": "source", "env": O{"SECOND": "2", "BOTH": "new"}})
	h.Stop()
	h.Start()
	const check = "echo two >>a; cat sub/b ~/package; du -k ~/sparse | cut -f1; echo >>~/package; test ! -e $TMPDIR/mine -a -k sub -a -g sub"
	for _, query := range []string{"workspace=copy", "workspace=source&tree=side"} {
		same(t, h.Session(query).Sh(check), "one\ntwo\ninstalled\n0\n")
		same(t, h.Session(query).Sh(`python3 -c 'import os; print(os.getxattr("a", "user.origin").decode())'`), "kept\n")
	}
	copied := h.Session("workspace=copy")
	same(t, copied.Sh("echo $FIRST $SECOND $BOTH"), "1 2 new\n")
	expect(t, copied.Call("greet"), O{"stdout": "hi\n"})
	same(t, h.Session("workspace=source").Sh("cat a ~/package; echo $SECOND$BOTH"), "one\ninstalled\nold\n")
}
