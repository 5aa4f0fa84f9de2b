package server_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

// withOwnEtc starts a hub on a host whose /etc is the returned directory, after a script has filled that.
func withOwnEtc(t *testing.T, script string) (etc string, s *hubtest.Session) {
	under(t, sandbox.Bwrap)
	hubtest.Need(t, "unshare", "-Urm", "unshare", "-U", "--map-user=1000", "--map-group=1000", "true")
	dir := hubtest.Dir(t)
	hub := hubtest.ServeCommand(t, exec.Command("unshare", "-Urm", "sh", "-ec", `
		mkdir "$1/etc"; mount --bind "$1/etc" /etc; `+script+`
		exec unshare -U --map-user=1000 --map-group=1000 "$0" serve --sandbox bwrap --data-dir "$1/data"`, hubtest.Build(t), dir))
	return dir + "/etc", hubtest.Dial(t, hub.URL, "")
}

func TestAHostWhoseEtcLacksFilesOrLinksThem(t *testing.T) {
	t.Parallel()
	_, s := withOwnEtc(t, `mkdir /etc/static; touch /etc/static/passwd "$1/group"; ln -s /etc/static/passwd "$1/group" /etc`)
	same(t, s.Sh("id -un; id -gn"), "sandbox\nsandbox\n")
}

func TestASandboxHasItsOwnEtc(t *testing.T) {
	t.Parallel()
	etc, s := withOwnEtc(t, `cd /etc; mkdir ssl; touch passwd service.conf ssl/public ssl/key; chmod 600 ssl/key; echo old >timezone`)
	same(t, s.Sh("cd /etc; test ! -e service.conf; ls ssl; cat timezone"), "public\nold\n")
	for name, content := range map[string]string{"passwd": "neighbour:x:1000:1000::/:/bin/sh\n", "timezone": "newer\n"} {
		must(0, os.WriteFile(etc+"/next", []byte(content), 0o644))
		must(0, os.Rename(etc+"/next", etc+"/"+name))
	}
	same(t, s.Sh("id -un; ! grep neighbour /etc/passwd"), "sandbox\n")
	s.Call("workspace_stop")
	same(t, s.Sh("cat /etc/timezone"), "newer\n")
}

func TestABwrapWithNoSizeOptionServes(t *testing.T) {
	t.Parallel()
	under(t, sandbox.Bwrap)
	bin := hubtest.Dir(t)
	script := fmt.Sprintf("#!/bin/sh\ncase \" $* \" in\n' --version ') echo bubblewrap 0.6.1 ;;\n*' --size '*) exit 1 ;;\n*) exec %s \"$@\" ;;\nesac\n", must(exec.LookPath("bwrap")))
	must(0, exec.Command("sh", "-ec", `printf %s "$1" >"$0"; chmod 755 "$0"`, bin+"/bwrap", script).Run()) // written here, a fork could hold it open
	serve := exec.Command(hubtest.Build(t), "serve", "--sandbox", "bwrap", "--data-dir", bin+"/data")
	serve.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
	s := hubtest.Dial(t, hubtest.ServeCommand(t, serve).URL, "")
	s.Sh("touch /tmp/a /dev/shm/a")
	has(t, fmt.Sprint(s.Call("workspace_info")["unenforced"]), "cannot bound /dev/shm")
}

const useSetgid = `set -e
mkdir shared; chmod 2775 shared; cd shared; mkdir -p a/b; touch a/file
chmod 755 a; cp -a a copied; tar c a | (mkdir unpacked; tar xp -C unpacked)
python3 -c 'import shutil; shutil.copytree("a", "tree")'
git init -q --shared repo
stat -c %a a copied/b unpacked/a tree repo/.git/objects`

func TestOnlyDirectoriesCanBeSetgid(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "git", "--version")
	eachConfinement(t, func(t *testing.T, options Options) {
		s := connect(t, options)
		same(t, s.Sh(useSetgid), "2755\n2755\n2755\n2755\n2775\n")
		s.Sh("cp /bin/true program; ln -s program link")
		scene{Session: s}.fails(t, "chmod 2755 program", "chmod 2755 link", "chmod 4755 shared", "install -m 2755 program other",
			`python3 -c 'import os; os.fchmod(os.open("program", os.O_RDONLY), 0o2755)'`, "chmod g+s /usr/share")
		// One thread swaps a directory and a program, while another asks for the bit.
		s.Cell(`import contextlib, os, threading
def swap():
    while swapping:
        for name in ("shared", "program"): os.rename(name, "either"); os.rename("either", name)
swapping = True
thread = threading.Thread(target=swap); thread.start()
for _ in range(500):
    with contextlib.suppress(OSError): os.chmod("either", 0o2755)
swapping = False
thread.join()`)
		same(t, s.Sh("find . -type f -perm /6000"), "")
	})
}

func TestASharedRepositoryOnTheHostStaysShared(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, "chmod g+s .; git init -q --shared")
	same(t, s.Sh(useSetgid), "2755\n2755\n2755\n2755\n2775\n")
	s.Sh("rm -rf shared; echo two >file; git -c user.name=A -c user.email=a@example.invalid commit -qam two")
	same(t, p.host("git log -1 --format=%s; git fsck --no-progress"), "two\n")
	scene{Session: s}.fails(t, "chmod g+s file", "touch .git/hooks/pre-commit")
	s.Exec("git config core.fsmonitor x")
	lacks(t, p.host("cat .git/config"), "fsmonitor")
}

func TestRuntimesSeeTheirLimits(t *testing.T) {
	t.Parallel()
	s := inNew(hubtest.Start(t), O{"limits": O{"memory_mb": 512, "cpus": 1}})
	for _, c := range []struct{ needs, script string }{
		{"java", "java -XX:+PrintFlagsFinal -version | grep -w MaxHeapSize"},
		{"node", "node -p 'v8.getHeapStatistics().heap_size_limit'"},
	} {
		hubtest.Need(t, c.needs, "--version")
		heap := must(strconv.Atoi(regexp.MustCompile(`\d+`).FindString(s.Sh(c.script))))
		if heap > 512<<20 {
			t.Errorf("%s allows itself %d MiB", c.needs, heap>>20)
		}
	}
	expect(t, s.Exec("java -XX:+PrintFlagsFinal -version", O{"env": O{"JAVA_TOOL_OPTIONS": "-Xmx64m"}}), O{"stdout": Part("= 67108864")})
}
