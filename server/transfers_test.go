package server_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"sandhub/server"
	"sandhub/server/hubtest"
)

const filesRoute = "/v1/workspaces/default/files/"

func replyOf(r hubtest.Reply) O {
	reply := O{"status": float64(r.Status), "body": r.Body, "Access-Control-Allow-Origin": "", "Access-Control-Allow-Credentials": ""}
	for name := range r.Header {
		reply[name] = r.Header.Get(name)
	}
	return reply
}

func TestADownloadTakesRanges(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh("printf 0123456789 >digits; : >empty; seq 1000000 >large")
	get := func(file string, headers ...string) O {
		return replyOf(h.HTTP("GET", filesRoute+file, nil, headers...))
	}
	whole := get("digits")
	expect(t, whole, O{"status": 200, "Accept-Ranges": "bytes", "Content-Length": "10"})
	expect(t, get("digits", "Range", "bytes=2-4"), O{"status": 206, "body": "234", "Content-Range": "bytes 2-4/10", "Content-Disposition": Part("attachment")})
	expect(t, get("digits", "Range", "bytes=-2"), O{"body": "89"})
	expect(t, get("digits", "Range", "bytes=7-99", "If-Range", whole.Text("Etag")), O{"status": 206, "body": "789"})
	expect(t, get("digits", "Range", "bytes=0-0,8-"), O{"status": 206, "body": Part("\r\n\r\n89\r\n")})
	expect(t, get("digits", "Range", "bytes=10-"), O{"status": 416, "Content-Range": "bytes */10"})
	expect(t, get("empty"), O{"status": 200, "body": ""})
	expect(t, replyOf(h.HTTP("HEAD", filesRoute+"digits", nil)), O{"Content-Length": "10", "body": ""})
	if large := get("large").Text("body"); get("large", "Range", "bytes=1000000-4000000")["body"] != large[1000000:4000001] || !strings.HasSuffix(large, "\n1000000\n") {
		t.Error("a range of a large file is wrong")
	}
	s.Sh("printf 9876543210 >new; mv new digits")
	expect(t, get("digits", "Range", "bytes=7-", "If-Range", whole.Text("Etag")), O{"status": 200, "body": "9876543210"})
}

func TestAFileWithNoFixedSizeDownloadsWhole(t *testing.T) {
	t.Parallel()
	h, _ := start(t)
	expect(t, replyOf(h.HTTP("GET", filesRoute+"%2Fproc%2Fmeminfo?anywhere=true", nil)), O{"status": 200, "body": Part("MemTotal")})
}

func TestAnUploadRefusesTheConditionsThatItWouldIgnore(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh("printf old >kept")
	for name, value := range map[string]string{"Content-Range": "bytes 3-5/6", "If-Match": `"1"`, "If-None-Match": "*"} {
		expect(t, replyOf(h.HTTP("PUT", filesRoute+"kept", strings.NewReader("new"), name, value)), O{"status": 400, "body": Part(name)})
	}
	same(t, s.Sh("cat kept"), "old")
}

func TestADirectoryTravelsAsAnArchive(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh(`mkdir -p src/{.git,empty,a/b}; cd src; echo '*' >.gitignore; seq 300000 >a/b/big; echo odd >$'-a\n\xff'
		echo '#!/bin/sh' >run; chmod 750 run; ln run hard; ln -s /nowhere dangling; mkfifo fifo; touch -d 2001-02-03 run a`)
	put := func(target, archive string) O {
		return replyOf(h.HTTP("PUT", filesRoute+target, strings.NewReader(archive)))
	}
	for _, format := range []string{"tar", "tar.gz"} {
		archive := h.HTTP("GET", filesRoute+"src?archive="+format, nil).Body
		for range 2 {
			expect(t, put("new/"+format+"?archive="+format, archive), O{"status": 200, "body": Part(`"files":6`)})
		}
		s.Sh("diff -r --no-dereference -x fifo src new/" + format + "; cd new/" + format + `; test "$(stat -c '%a %h %.10y' run) $(stat -c %.4y a)" = '750 2 2001-02-03 2001'`)
	}
	s.Sh("tar -C src -czf real.tgz .; mkdir into; echo mine >into/kept; echo old >into/run")
	expect(t, put("into?archive=tar.gz", h.HTTP("GET", filesRoute+"real.tgz", nil).Body), O{"body": Part(`"skipped":[{"path":"fifo"`)})
	expect(t, s.Exec("cat into/kept into/run"), O{"stdout": "mine\n#!/bin/sh\n"})

	archive := h.HTTP("GET", filesRoute+"src?archive=tar", nil).Body
	compressed := h.HTTP("GET", filesRoute+"src?archive=tar.gz", nil).Body
	expect(t, put("~/sub?archive=tar&anywhere=true", archive), O{"status": 200})
	s.Sh("test -x ~/sub/run; mkdir -p blocked/run; echo old >blocked/hard")
	const listing = "find . -printf '%p %s %i\\n' | grep -v '^\\. ' | sort"
	before := s.Sh(listing)
	for _, c := range []struct{ target, archive, words string }{
		{"fresh/dir?archive=tar", archive[:len(archive)/2], "no whole tar"},
		{"into?archive=tar", archive[:len(archive)-1024], "no whole tar"},
		{"into?archive=tar", "", "no whole tar"},
		{"into?archive=tar", compressed, "archive=tar.gz"},
		{"into?archive=tar.gz", archive, "archive=tar"},
		{"into?archive=tar.gz", compressed[:len(compressed)-4], "changed nothing"},
		{"into?archive=zip", archive, "tar.gz"},
		{"blocked?archive=tar", archive, "blocked/run is in the way"},
		{"real.tgz?archive=tar", archive, "in the way"},
		{"~/other?archive=tar", archive, "outside"},
	} {
		expect(t, put(c.target, c.archive), O{"body": Part(c.words)})
	}
	hubtest.Eventually(t, "nothing has changed", func() bool { return s.Sh(listing) == before })
	expect(t, replyOf(h.HTTP("GET", filesRoute+"real.tgz?archive=tar", nil)), O{"status": 400, "body": Part("not a directory")})

	s.Sh("rm -r ./* ~/sub; mkdir zeros; head -c 30000000 /dev/zero >zeros/file")
	bomb := h.HTTP("GET", filesRoute+"zeros?archive=tar.gz", nil).Body
	s.Sh("rm -r zeros")
	s.Call("workspace_update", O{"limits": O{"disk_mb": 10}})
	expect(t, put("zeros?archive=tar.gz", bomb), O{"body": Part("disk_mb")})
}

func TestAnUploadTakesAMode(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	h.HTTP("PUT", filesRoute+"run?mode=750", strings.NewReader("text"))
	s.Sh("ln -s run link")
	expect(t, s.Call("stat", O{"path": "link", "follow": true}), O{"type": "file", "mode": "750", "size": 4})
	expect(t, s.Call("stat", O{"path": "link"}), O{"type": "symlink", "link": "run"})
	expect(t, s.Call("stat", O{"path": "~", "anywhere": true}), O{"type": "dir"})
	s.Refused("not_found", "does not exist", "stat", O{"path": "missing"})
	expect(t, replyOf(h.HTTP("PUT", filesRoute+"run?mode=rwx", strings.NewReader(""))), O{"status": 400, "body": Part("octal")})
}

func TestAnAllowedOriginMayCallWithAScopedToken(t *testing.T) {
	t.Parallel()
	const allowed = "https://app.example.com"
	h, s := start(t, Options{Server: server.Config{Origins: []string{allowed}}})
	s.Sh("echo text >file")
	scoped := "Bearer " + s.Call("token_create").Text("token")
	from := func(origin, method string, headers ...string) O {
		return replyOf(h.HTTP(method, filesRoute+"file", nil, append(headers, "Origin", origin)...))
	}
	const shared = "Access-Control-Allow-Origin"
	expect(t, from(allowed, "GET", "Authorization", scoped), O{"status": 200, shared: allowed, "Access-Control-Expose-Headers": Part("Content-Range")})
	expect(t, from(allowed, "OPTIONS", "Authorization", "", "Access-Control-Request-Method", "PUT", "Access-Control-Request-Headers", "authorization"),
		O{"status": 204, shared: allowed, "Access-Control-Allow-Headers": "authorization", "Access-Control-Allow-Credentials": ""})
	expect(t, from(allowed, "GET"), O{"status": 403, shared: allowed, "body": Part("token_create")})
	expect(t, from(allowed, "GET", "Authorization", "Bearer wrong"), O{"status": 401, shared: allowed})
	for _, other := range []string{"http://app.example.com", allowed + ".other.test", "null"} {
		expect(t, from(other, "GET", "Authorization", scoped), O{"status": 403, shared: ""})
		expect(t, from(other, "OPTIONS"), O{shared: ""})
	}

	for given, want := range map[string]string{
		"HTTPS://App.Example.com:443/": allowed, "http://localhost:5173": "http://localhost:5173", "https://bücher.example": "https://xn--bcher-kva.example",
		"*": "", "null": "", "app.example.com": "", "https://*.example.com": "", allowed + "/page": "",
	} {
		if got, err := server.ParseOrigin(given); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gives %q, %v", given, got, err)
		}
	}
}

func TestTheOpenAPIDocumentDescribesRealRoutes(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	var document struct{ Paths map[string]O }
	if err := json.Unmarshal([]byte(h.HTTP("GET", "/v1/openapi.json", nil, "Authorization", "").Body), &document); err != nil {
		t.Fatal(err)
	}
	for path, operations := range document.Paths {
		delete(operations, "parameters")
		for method := range operations {
			address := strings.NewReplacer("{workspace}", "default", "{path}", "dir/").Replace(path)
			if reply := h.HTTP(strings.ToUpper(method), address, bytes.NewReader([]byte(`{"no such argument": 1}`))); strings.Contains(reply.Body, "no route") {
				t.Errorf("%s %s: %s", method, path, reply.Body)
			}
		}
	}
	for _, tool := range s.Call("tools").List("tools") {
		needsSocket := slices.Contains([]any{"events", "watch", "process_attach", "call_attach"}, tool["name"])
		if described := document.Paths["/v1/tools/"+tool.Text("name")] != nil; described == needsSocket {
			t.Errorf("whether it has %s is %v", tool["name"], described)
		}
	}
	expect(t, document.Paths["/v1/tools/exec"], O{"post.responses.200.content.application/json.schema.properties.result.anyOf.1.required": []any{"id"}})
}
