package server_test

import (
	"strings"
	"testing"
)

var anywhere = O{"anywhere": true}

func TestAnywhereReachesWhatCommandsReach(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		h, s := start(t, options)
		temp := strings.TrimSpace(s.Sh(`echo one >"$TMPDIR/out.log"; echo "$TMPDIR"`))
		log := temp + "/out.log"
		expect(t, s.Call("read", O{"paths": []string{log}}), O{"files.0.error.code": "outside_workspace", "files.0.error.message": Part("anywhere")})
		s.Refused("outside_workspace", "anywhere", "write", O{"path": "~/notes", "content": ""})

		s.Call("write", anywhere, O{"path": "~/notes/a", "content": "home\n"})
		s.Call("write", anywhere, O{"path": "here", "content": "one\n"})
		change := []O{{"old": "one", "new": "two"}}
		s.Call("edit", anywhere, O{"files": []O{{"path": log, "edits": change}, {"path": "here", "edits": change}}})
		same(t, s.Sh("cat ~/notes/a here "+log+"; ls"), "home\ntwo\ntwo\nhere\n")
		expect(t, s.Call("read", anywhere, O{"paths": []string{log, "here", "/etc/hosts"}}),
			O{"files.0.content": "two\n", "files.1.content": "two\n", "files.2.content": Part("localhost")})
		expect(t, s.Call("grep", anywhere, O{"path": temp, "pattern": "two"}), O{"matches.0.path": log})
		expect(t, s.Call("list", anywhere, O{"path": temp}), O{"entries.0.path": log})

		watch := s.Send("watch", anywhere, O{"path": temp})
		s.Call("move", anywhere, O{"from": "~/notes", "to": temp + "/notes"})
		expect(t, s.Next(watch), O{"event": "change"})
		s.Call("move", anywhere, O{"from": temp + "/notes", "to": "notes"})
		s.Call("remove", anywhere, O{"path": log})
		same(t, s.Sh(`cat notes/a; ls -A "$TMPDIR"; test ! -e ~/notes`), "home\n")

		route := "/v1/workspaces/default/files/" + temp + "/sent"
		same(t, h.HTTP("PUT", route+"?anywhere=true", strings.NewReader("sent")).Status, 200)
		same(t, h.HTTP("GET", route+"?anywhere=true", nil).Body, "sent")
		has(t, h.HTTP("GET", route, nil).Body, `"error"`)
	})
}

func TestAnywhereReachesNoMoreThanCommandsDo(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		h, s := start(t, options)
		for _, path := range []string{h.Core.DataDir() + "/sandhub.db", "/etc/shadow", "/proc/self/environ", "/proc/self/mem", "/proc/thread-self/fd/3", "/dev/zero"} {
			if file := s.Call("read", anywhere, O{"paths": []string{path}}).List("files")[0]; file["error"] == nil {
				t.Errorf("%s was read: %v", path, file)
			}
		}
		s.Failure(s.Send("write", anywhere, O{"path": "/usr/sandhub-test", "content": ""}))
		s.Failure(s.Send("write", anywhere, O{"path": "/etc/sandhub-test", "content": ""}))

		token := s.Call("token_create", O{"read_only": true}).Text("token")
		h.Session("token="+token).Refused("forbidden", "anywhere", "read", anywhere, O{"paths": []string{"~/.profile"}})
		same(t, h.HTTP("GET", "/v1/workspaces/default/files/~/a?anywhere=true", nil, "Authorization", "Bearer "+token).Status, 403)
	})
}
