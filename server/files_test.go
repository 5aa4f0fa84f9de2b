package server_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

func edit(path, before, after string) O {
	return O{"path": path, "edits": []O{{"old": before, "new": after}}}
}

func edits(files ...O) O { return O{"files": files} }

func read(s *hubtest.Session, path string, more ...O) O {
	return s.Call("read", append(more, O{"paths": []string{path}})...).List("files")[0]
}

func TestWriteAndRead(t *testing.T) {
	t.Parallel()
	s := connect(t)
	expect(t, s.Call("write", O{"path": "src/é x.txt", "content": "1\n2\n3"}), O{"size": 5})
	found := read(s, "src/é x.txt", O{"offset": 2, "limit": 1})
	expect(t, found, O{"content": "2\n", "size": 5, "total_lines": 3, "truncated": false, "binary": false, "sha256": s.Sh("sha256sum src/*")[:64]})
	s.Call("write", O{"path": "src/é x.txt", "content": "new", "sha256": found["sha256"]})
	s.Refused("conflict", "changed", "write", O{"path": "src/é x.txt", "content": "stale", "sha256": found["sha256"]})
	s.Refused("conflict", "exists", "write", O{"path": "src/é x.txt", "content": "second", "sha256": "none"})
	s.Call("write", O{"path": "run", "content": "AP8=", "encoding": "base64", "mode": "750"})
	expect(t, read(s, "run"), O{"binary": true, "content": ""})
	expect(t, read(s, "run", O{"encoding": "base64"}), O{"content": "AP8="})
	s.Refused("invalid", "base64", "write", O{"path": "run", "content": "!", "encoding": "base64"})
	s.Refused("invalid", "octal", "write", O{"path": "run", "content": "", "mode": 755})
	s.Refused("invalid", "parents", "write", O{"path": "run/x", "content": ""})
	s.Call("write", O{"path": "run", "content": ""})
	same(t, s.Sh("stat -c %a run; mkfifo pipe; seq 1000000 >long; tr '\\0' '\\1' </dev/zero | head -c 3M >odd; ls -A"), "750\nlong\nodd\npipe\nrun\nsrc\n")
	for path, code := range map[string]string{"pipe": "invalid", "src": "invalid", "nope": "not_found"} {
		expect(t, read(s, path), O{"error.code": code, "content": nil})
	}
	expect(t, read(s, "long"), O{"truncated": true, "total_lines": 1_000_000})
	paths := strings.Fields(strings.Repeat("odd ", 50))
	expect(t, s.Call("read", O{"paths": paths}), O{"files.49.truncated": true})
	s.Refused("invalid", "50", "read", O{"paths": append(paths, "odd")})
}

func TestNoRouteLeadsOutside(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh(`ln -s /etc out; ln -s "$TMPDIR/made" dangling; ln -s "$PWD/real" inside; ln -s loop loop; echo x >real`)
	for _, path := range []string{"../x", "/etc/passwd", "out/passwd", "a/../../x", "dangling", "out/../x"} {
		expect(t, read(s, path), O{"error.code": "outside_workspace"})
		for tool, arguments := range map[string]O{
			"write": {"path": path, "content": ""}, "edit": edits(edit(path, "a", "b")), "grep": {"path": path, "pattern": "a"}, "list": {"path": path},
		} {
			s.Refused("outside_workspace", "", tool, arguments)
		}
	}
	s.Refused("outside_workspace", "", "move", O{"from": "real", "to": "out/x"})
	s.Refused("outside_workspace", "", "remove", O{"path": "out/passwd"})
	same(t, h.HTTP("GET", "/v1/workspaces/default/files/%2e%2e/x", nil).Status, 403)
	expect(t, read(s, "loop"), O{"error.code": "invalid"})
	expect(t, s.Call("grep", O{"pattern": "root"}), O{"matches": []O{}})
	s.Call("edit", edits(edit(s.Call("workspace_info").Text("dir")+"/inside", "x", "y")))
	s.Call("remove", O{"path": "out", "recursive": true})
	same(t, s.Sh("test -L inside && cat real"), "y\n")
}

func TestAllEditsApplyOrNone(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh(`echo one >a; printf 'two\ntwo\n\tif ready {\n' >b`)
	stale := edit("b", "if", "x")
	stale["sha256"] = strings.Repeat("0", 64)
	for words, second := range map[string]O{"lines 1 and 2": edit("b", "two", "x"), `line 3: "\tif ready {"`: edit("b", "  if  ready {", "x"), "changed": stale} {
		s.Refused("conflict", words, "edit", edits(edit("a", "one", "1"), second))
		same(t, s.Sh("cat a; ls -A"), "one\na\nb\n")
	}
	all := O{"path": "b", "edits": []O{{"old": "two", "new": "$1", "replace_all": true}}}
	expect(t, s.Call("edit", edits(edit("a", "one", "1"), all, edit("./a", "1", "2"))), O{"files.0.diff": Part("-one\n+2\n"), "files.2": nil})
	same(t, s.Sh("cat a; head -n 2 b; ls -A"), "2\n$1\n$1\na\nb\n")
}

func TestAnEditChangesNothingElse(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for _, c := range [][5]string{
		{`a\r\nb\r\nc`, "a\nb", "a\nx\nb", `a\r\nx\r\nb\r\nc`}, {`a\r\nc`, "c", "c\nd", `a\r\nc\r\nd`}, {`a\r\nb\nc\r\n`, "b", "b\nx", `a\r\nb\nx\nc\r\n`},
		{`caf\xe9\nn = 1`, "1", "2", `caf\xe9\nn = 2`}, {`caf\xe9`, "café", "thé", `th\xe9`, "latin1"}, {`\xef\xbb\xbfa`, "a", "b", `\xef\xbb\xbfb`},
		{`\xff\xfea\0\r\0\n\0`, "a\n", "é\n", `\xff\xfe\xe9\0\r\0\n\0`},
	} {
		s.Sh("printf '" + c[0] + "' >f; chmod 751 f")
		change := edit("f", c[1], c[2])
		change["charset"] = c[4]
		s.Call("edit", edits(change))
		same(t, s.Sh("printf '"+c[3]+"' | cmp - f; stat -c %a f"), "751\n")
	}
	expect(t, read(s, "f"), O{"content": "\uFEFFé\r\n", "binary": false})
	expect(t, s.Call("grep", O{"pattern": "^é$"}), O{"matches.0.line": 1})
	s.Sh(`printf 'caf\xe9' >f`)
	expect(t, read(s, "f"), O{"lossy": true})
	s.Refused("conflict", "charset", "edit", edits(edit("f", "caf", "é")))
}

func TestGrepAndList(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh(`mkdir -p src/deep built .git; echo built/ >.gitignore; echo Needle | tee built/x .git/x src.txt; printf 'a\r\nneedle\r\nb\n' >src/a.go
		printf 'needle\0' >src/bin; (head -c 2000000 /dev/zero | tr '\0' x; echo needle) >src/deep/long.js`)
	found := s.Call("grep", O{"pattern": "needle$", "ignore_case": true, "context": 1})
	same(t, column(found.List("matches"), "path"), "src.txt src/a.go src/deep/long.js")
	expect(t, found, O{"matches.1": O{"path": "src/a.go", "line": 2, "text": "needle", "before": []string{"a"}, "after": []string{"b"}}, "matches.2.text": Part("xneedle"), "truncated": false})
	expect(t, s.Call("grep", O{"pattern": "eedle", "limit": 2}), O{"truncated": true, "matches.2": nil})
	expect(t, s.Call("grep", O{"pattern": "eedle", "glob": "*.go", "limit": 1}), O{"truncated": false, "matches.0.path": "src/a.go"})
	expect(t, s.Call("grep", O{"pattern": "eedle", "path": "built"}), O{"matches.0.path": "built/x"})
	expect(t, s.Call("grep", O{"pattern": "(", "literal": true}), O{"matches": []O{}})
	s.Refused("invalid", "literal", "grep", O{"pattern": "("})
	for want, arguments := range map[string]O{
		".gitignore src src.txt src/a.go src/bin src/deep src/deep/long.js": {}, ".gitignore built src src.txt": {"depth": 1, "ignored": true},
		"src/deep/long.js": {"path": "src", "glob": "deep/*.{js,ts}"}, ".gitignore src": {"limit": 2},
	} {
		same(t, column(s.Call("list", arguments).List("entries"), "path"), want)
	}
	expect(t, s.Call("list", O{"path": "src.txt"}), O{"entries.0.type": "file", "entries.0.size": 7})
}

func TestMoveAndRemove(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("mkdir -p d/locked; echo a >a; echo b >b; touch d/locked/x; chmod 555 d/locked")
	s.Refused("conflict", "overwrite", "move", O{"from": "a", "to": "b"})
	s.Refused("invalid", "itself", "move", O{"from": "d", "to": "d/e"})
	s.Refused("conflict", "recursive", "remove", O{"path": "d"})
	s.Refused("invalid", "working directory", "remove", O{"path": ".", "recursive": true})
	s.Refused("not_found", "nope", "remove", O{"path": "nope"})
	s.Call("move", O{"from": "a", "to": "b", "overwrite": true})
	s.Call("move", O{"from": "b", "to": "new/c"})
	s.Call("remove", O{"path": "d", "recursive": true})
	same(t, s.Sh("ls; cat new/c"), "new\na\n")
}

func TestWatchFollowsNewDirectoriesAndStops(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	watcher := h.Session("")
	watch := watcher.Send("watch")
	for round := range 2 {
		ticking := s.Detach(fmt.Sprintf("echo junk >.gitignore; while :; do touch junk tick%d; rm tick%[1]d; sleep 0.01; done", round))
		await := func(path, op string) {
			for event := (O{}); event["path"] != path || event["op"] != op; event = watcher.Next(watch) {
				lacks(t, event.Text("path"), "junk")
			}
		}
		await(fmt.Sprint("tick", round), "remove")
		s.Call("process_kill", ticking)
		s.Call("write", O{"path": fmt.Sprint("new", round, "/deep/file"), "content": "x"})
		await(fmt.Sprint("new", round, "/deep/file"), "create")
		s.Call("workspace_stop")
	}
	watcher.Cancel(watch)
	expect(t, watcher.Failure(watch), O{"code": "cancelled"})
	expect(t, s.Call("workspace_info"), O{"state": "stopped"})
}

func TestAWatchMissesNoLaterCallOfItsSession(t *testing.T) {
	t.Parallel()
	s := connect(t)
	for round := range 20 {
		if round%2 == 0 {
			s.Call("workspace_stop")
		}
		watch, events, name := s.Send("watch"), s.Send("events"), fmt.Sprint("f", round)
		s.Call("write", O{"path": name, "content": ""})
		expect(t, s.Next(watch), O{"path": name, "op": "create"})
		for s.Next(events)["summary"] != name { // reading is the work
		}
		s.Cancel(watch)
		s.Cancel(events)
	}
}

func TestAWatchFollowsADirectoryThatMoves(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("mkdir -p a/b; touch a/b/c")
	watch := s.Send("watch")
	s.Sh("mv a z")
	for s.Next(watch)["path"] != "z/b/c" { // reading is the work
	}
	s.Sh("echo >>z/b/c; mkdir z/new")
	expect(t, s.Next(watch), O{"path": "z/b/c", "op": "write"})
	expect(t, s.Next(watch), O{"path": "z/new", "op": "create"})
}

func TestAWatchFollowsChangesToGitignore(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("mkdir -p was/deep now/deep; echo was >.gitignore")
	watch := s.Send("watch")
	s.Call("write", O{"path": ".gitignore", "content": "now\n"})
	expect(t, s.Next(watch), O{"path": ".gitignore"})
	s.Sh("mkdir now/deep/new was/deep/new last")
	expect(t, s.Next(watch), O{"path": "was/deep/new", "op": "create"})
	expect(t, s.Next(watch), O{"path": "last"})
}

func TestAWatchOutlastsTheReplacementOfItsDirectory(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("mkdir -p out/build")
	watch := s.Send("watch", O{"path": "out/build"})
	for round, script := range []string{"rm -r out/build", "mv out/build out/old", "rm -r out", "mv out old"} {
		name := fmt.Sprint("out/build/f", round)
		s.Sh(script + "; mkdir -p out/build; touch " + name)
		for event := (O{}); event["path"] != name; {
			event = s.Next(watch)
			has(t, event.Text("path"), "out/build")
		}
	}
}

func TestSearchesTakeNegatedGlobsAndNameWhatTheyCannotRead(t *testing.T) {
	t.Parallel()
	s := connect(t, withPolicy("deny_paths: [.env]"))
	s.Sh(`for name in a.go b.txt 1.n ."$(echo env)"; do echo word >$name; done; echo '[[:digit:]].n' >.gitignore`)
	same(t, column(s.Call("grep", O{"pattern": "word", "glob": "!*.txt"}).List("matches"), "path"), "a.go")
	s.Sh("chmod 0 a.go")
	if s.Exec("cat a.go")["success"] == false { // under Landlock, a hub of root's lets its commands read anything of their own
		s.Refused("forbidden", "a.go", "grep", O{"pattern": "word", "path": "a.go"})
	}
}

func TestUploadAndDownload(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	data, url := string(must(io.ReadAll(io.LimitReader(rand.Reader, 20<<20)))), "/v1/workspaces/default/files/in/a%20%25%22b.html"
	expect(t, decoded(h.HTTP("PUT", url, strings.NewReader(data))), O{"status": 200, "result.size": len(data)})
	same(t, s.Sh("ls in"), "a %\"b.html\n")
	broken := rawConnection(t, h, "PUT "+url+" HTTP/1.1\r\n"+authorized+"Content-Length: 100\r\n\r\nhalf")
	eventually(t, "the upload begins", func() bool { return s.Sh("ls -A in | wc -l") == "2\n" })
	broken.Close()
	eventually(t, "it is cleared away", func() bool { return s.Sh("ls -A in | wc -l") == "1\n" })
	reply := h.HTTP("GET", url, nil)
	same(t, reply.Body == data, true)
	same(t, reply.Header.Get("Content-Type"), "application/octet-stream")
	has(t, reply.Header.Get("Content-Disposition"), "attachment")
	same(t, h.HTTP("GET", url+"x", nil).Status, 404)
	version := s.Sh("sha256sum in/*")[:64]
	for _, step := range []struct {
		url    string
		status int
	}{{url + "?sha256=none", 409}, {url + "?sha256=" + version, 200}, {url + "?sha256=" + version, 409}, {url + "x?sha256=none", 200}} {
		same(t, h.HTTP("PUT", step.url, strings.NewReader("new")).Status, step.status)
	}
}

func TestAPathResolvesAsInTheKernel(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("mkdir -p real/sub; echo x >real/x")
	for path, code := range map[string]string{
		"real/nope/..": "not_found", "real/nope/../x": "not_found", "real/x/..": "invalid", "real/sub/..": "invalid", "real/.": "invalid", "real/x/": "invalid",
	} {
		s.Refused(code, path, "remove", O{"path": path, "recursive": true})
		s.Refused(code, path, "move", O{"from": path, "to": "moved"})
	}
	s.Refused("not_found", "nope", "write", O{"path": "real/nope/../x", "content": ""})
	s.Refused("invalid", "directory", "write", O{"path": "real/x/.", "content": ""})
	expect(t, read(s, "real/sub/../x"), O{"content": "x\n"})
}

func TestAMoveNeverDestroysWhatItMoves(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("mkdir d; echo kept >file; ln -s file link; ln -s ../link d/chain; ln -s $PWD/file absolute; ln file hard")
	for _, from := range []string{"link", "d/chain", "absolute", "hard"} {
		s.Refused("conflict", "destroy", "move", O{"from": from, "to": "file", "overwrite": true})
	}
	s.Refused("invalid", "directory", "move", O{"from": "file", "to": "new/"})
	s.Call("move", O{"from": "file", "to": "link", "overwrite": true})
	same(t, s.Sh("test ! -L link; cat link"), "kept\n")
}

func TestWritingKeepsExtendedAttributes(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh("echo one >file")
	s.Cell(`import os; os.setxattr("file", "user.origin", b"\0here"); os.setxattr("file", "user.empty", b"")`)
	s.Call("edit", edits(edit("file", "one", "two")))
	s.Call("write", O{"path": "file", "content": "three"})
	h.HTTP("PUT", "/v1/workspaces/default/files/file", strings.NewReader("four"))
	expect(t, s.Cell(`open("file").read(), os.getxattr("file", "user.origin"), os.getxattr("file", "user.empty")`), O{"value": `('four', b'\x00here', b'')`})
}

func TestWhatCannotBeReadIsNamedAndNeverGuessed(t *testing.T) {
	t.Parallel()
	s := connect(t, under(t, sandbox.Bwrap))
	s.Sh(`mkdir closed; echo word | tee closed/a locked >open; printf 'word\0' >binary`)
	s.Call("tree_create", O{"name": "trial"})
	trial := O{"tree": "trial"}
	for _, change := range []string{"chmod 644 closed", "chmod 755 closed; chmod 0 locked", "chmod 0 closed"} {
		s.Sh(change, trial)
		s.Refused("forbidden", "cannot be read", "tree_diff", O{"name": "trial"})
	}
	found := s.Call("grep", trial, O{"pattern": "word"})
	expect(t, found, O{"matches.0.path": "open", "skipped.0.reason": "permission denied", "skipped_binary": 1})
	same(t, column(found.List("skipped"), "path"), "closed locked")
	expect(t, s.Call("list", trial), O{"skipped.0.path": "closed"})
}

func TestAWatchReportsWhatGitTracksThoughItIsIgnored(t *testing.T) {
	t.Parallel()
	s := connect(t)
	s.Sh("git init -q; mkdir build; touch build/kept build/junk; echo build >>.git/info/exclude")
	watch := s.Send("watch")
	s.Sh("git add -f build/kept; touch added")
	expect(t, s.Next(watch), O{"path": "added"})
	s.Sh("echo >>build/junk; echo >>build/kept")
	expect(t, s.Next(watch), O{"path": "build/kept", "op": "write"})
}
