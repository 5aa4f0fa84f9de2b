package server_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

func TestAptInstallsPackagesInADebianImage(t *testing.T) {
	t.Parallel()
	debian := os.Getenv("DEBIAN")
	if debian == "" {
		hubtest.Missing(t, "the directory that .ci/debian makes, named in DEBIAN")
	}
	options, _ := world(t, http.FileServer(http.Dir(debian+"/packages")))
	address, authFile := startRegistry(t)
	reference := O{"image": address + "/debian:12"}
	push(reference.Text("image"), hubtest.Image(t, v1.Config{}, must(os.ReadFile(debian+"/root.tar"))),
		remote.WithAuth(&authn.Basic{Username: "operator", Password: "registry-password"}))
	h, s := start(t, options)
	s.Refused("refused", "docker login", "image_pull", reference)
	h.Options.Hub.Images.AuthFile = authFile
	h.Stop()
	h.Start()

	s = inNew(h, reference)
	s.Sh(`echo 'deb [trusted=yes] http://packages.test/ ./' >/etc/apt/sources.list
		apt-get update && sudo -E FOR=sudo apt-get install -y --no-install-recommends openssh-client python3-pip`, O{"timeout_ms": 600_000})
	s.Sh("pip install --no-index --ignore-installed /usr/share/python-wheels/pip*.whl || pip list; adduser --system --group service")
	expect(t, s.Cell("import sys; sys.executable"), O{"value": "'/usr/bin/python3'"})
	branch := inNew(h, O{"snapshot": s.Call("snapshot_create")["id"]})
	has(t, branch.Sh("ssh -V 2>&1"), "OpenSSH")
	same(t, branch.Sh("find /usr -perm /6000 -type f"), "")
	expect(t, branch.Cell("sys.executable"), O{"value": "'/usr/bin/python3'"})
	branch.Sh("apt-get purge -y openssh-client; ! command -v ssh")
	s.Sh("command -v ssh")
	expect(t, inNew(h, reference).Exec("ssh"), O{"exit_code": 127})
}

func TestAnImageIsASystemOfTheWorkspacesOwn(t *testing.T) {
	t.Parallel()
	first := hubtest.Tar(t, inLayer("opt/gone", ""), inLayer("opt/kept", "first"), inLayer("srv/old", ""), inLayer("app/main", "code"), inLayer("home/app/.profile", "mine"))
	second := hubtest.Tar(t, inLayer("opt/.wh.gone", ""), inLayer("opt/kept", "second"), inLayer("srv/.wh..wh..opq", ""), inLayer("srv/new", ""))
	config := v1.Config{Env: []string{"PATH=/opt:/usr/bin", "HOME=/home/app", "OWN=image", "BOTH=image"}, WorkingDir: "/app"}
	args := with(withUsr, O{"image": hubtest.Saved(t, hubtest.Image(t, config, hubtest.Tar(t, hubtest.UsrLinks...), first, second)), "env": O{"BOTH": "workspace"}})
	h := hubtest.Start(t, under(t, sandbox.Bwrap))
	s := inNew(h, args)
	expect(t, s.Call("workspace_info"), O{"image": args["image"], "dir": "/app", "mounts": []string{"/usr"}})
	same(t, s.Sh("echo $(id -un) $PATH $OWN $BOTH $PWD $(cat main) $(cat ~/.profile) $(cat /opt/kept) /opt/* /srv/*"),
		"root /opt:/usr/bin image workspace /app code mine second /opt/kept /srv/new\n")
	s.Sh("rm -r /srv; mkdir /srv; echo changed >/opt/kept; chown 5:5 /opt/kept; chmod 0 /opt/kept; mkdir src; mv main src; mv src lib; tar -C / -c opt | tar x")
	s.Call("write", O{"path": "/etc/made", "content": "by a tool", "anywhere": true})
	s.Call("process_wait", s.Detach("python3 -m http.server 80 --bind 127.0.0.1"), patiently, O{"port": 80})
	expect(t, s.Exec(`echo 'a: 1'`, O{"parse": "yaml"}), O{"parsed": O{"a": 1}})
	s.Call("tree_create", O{"name": "copy"})
	s.Sh("exec 3<>/dev/tcp/localhost/80; echo tree >/etc/made; echo more >>lib/main", O{"tree": "copy"})
	has(t, s.Call("tree_diff", O{"name": "copy"}).Text("diff"), "+codemore")
	id := s.Call("workspace_info").Text("id")

	h.Stop()
	h.Start()
	const state = "echo $(ls /srv) $(cat /opt/kept /etc/made lib/main)"
	same(t, h.Session("workspace="+id).Sh(state), "changed by a toolcode\n")
	same(t, h.Session("workspace="+id).Sh(state, O{"tree": "copy"}), "changed tree codemore\n")
	same(t, inNew(h, O{"from": id}).Sh(state), "changed by a toolcode\n")
	same(t, inNew(h, args).Sh("echo /srv/* *; cat /opt/kept"), "/srv/new main\nsecond")
}

func TestAnImageWithNoBashUsesSh(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "/bin/busybox", "true")
	layer := hubtest.Tar(t, inLayer("bin/busybox", string(must(os.ReadFile("/bin/busybox")))), linkInLayer("bin/sh", "busybox"))
	h := hubtest.Start(t, under(t, sandbox.Bwrap))
	s := inNew(h, O{"image": hubtest.Saved(t, hubtest.Image(t, v1.Config{Env: []string{"PATH=/bin"}}, layer))})
	same(t, s.Sh("busybox --install -s /bin; sudo -n -u root A=b printenv A || sudo A=b sh -c 'echo $A'; echo $0"), "b\nsh\n")
	same(t, s.Sh("sudo -i pwd"), s.Sh("echo $HOME"))
	same(t, s.Sh("echo long #"+strings.Repeat("x", 200<<10)), "long\n")
	has(t, s.Sh("nohup true & echo done", O{"pty": true}), "done")
	expect(t, s.Call("execute", O{"filename": "run.sh", "content": "echo script\n"}), O{"text": Part("script")})
	s.Refused("kernel_not_ready", "python3", "kernel_run", O{"code": "1"})
	terminal := h.Session("mode=pty&workspace=" + s.Call("workspace_info").Text("id"))
	terminal.Write("echo $((6 * 7))\n")
	terminal.ReadUntil("42")
}

func TestOnlyTheSystemTakesSetuidModesAndDropsThem(t *testing.T) {
	t.Parallel()
	s := scene{Session: inNew(hubtest.Start(t, under(t, sandbox.Bwrap)), hubtest.OnImage(t))}
	const create = `python3 -c 'import os, sys; os.write(os.open(sys.argv[1], os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o4755), b"made")' `
	same(t, s.Sh("touch /changed; chmod 6711 /changed; "+create+"/made; stat -c %a /changed /made; cat /made"), "711\n755\nmade")
	s.fails(t, create+"file", create+"/tmp/file", "touch file; ln -s $PWD/file /link; chmod u+s /link", "mknod /null c 1 3")
}

func TestTheSystemCannotMoveAMountPointOrRunBeforeConfinement(t *testing.T) {
	t.Parallel()
	outside := hubtest.Dir(t)
	must(0, os.Chmod(outside, 0o777))
	s := inNew(hubtest.Start(t, under(t, sandbox.Bwrap)), with(hubtest.OnImage(t), O{"workdir": "/srv/deep/app"}))
	s.Sh("echo kept >file; cd /; for dir in srv run var sys; do mv $dir $dir-old; ln -s /oldroot" + outside + " $dir; done; echo /missing.so >/etc/ld.so.preload || true")
	s.Call("workspace_stop")
	same(t, s.Sh("cat file"), "kept\n")
	same(t, len(must(os.ReadDir(outside))), 0)
}

func TestWorkdirAndMountsNeedNoImage(t *testing.T) {
	t.Parallel()
	data := hubtest.Dir(t)
	must(0, os.WriteFile(data+"/file", []byte("shown"), 0o666))
	eachBackend(t, func(t *testing.T, options Options) {
		options.Direct = true
		h, admin := start(t, options)
		s := scene{Session: inNew(h, O{"mounts": []string{data}})}
		same(t, s.Sh("cat "+data+"/file"), "shown")
		s.fails(t, "echo x >>"+data+"/file")
		scene{Session: admin}.fails(t, "cat "+data+"/file")
		admin.Refused("invalid", "data directory", "workspace_create", O{"mounts": []string{h.Core.DataDir()}})
		admin.Refused("not_found", "/missing", "workspace_create", O{"mounts": []string{data + "/missing"}})
		for _, path := range []string{"relative", "/proc", "/etc/ssl"} {
			admin.Refused("invalid", path, "workspace_create", O{"mounts": []string{path}})
		}
	})
	h, admin := start(t, under(t, sandbox.Bwrap))
	same(t, inNew(h, O{"workdir": "/home/user/"}).Sh("pwd; touch file"), "/home/user\n")
	for _, path := range []string{"app", "/", "/tmp", "/usr/src/app", "/etc/app", "/run", "/dev/app"} {
		admin.Refused("invalid", "workdir", "workspace_create", O{"workdir": path})
	}
	admin.Refused("invalid", "overlaps", "workspace_create", O{"workdir": data + "/below", "mounts": []string{data}})
}

func TestABranchWhoseMountIsGoneIsRefused(t *testing.T) {
	t.Parallel()
	data := hubtest.Dir(t)
	h, admin := start(t)
	taken := inNew(h, O{"mounts": []string{data}}).Call("snapshot_create")
	must(0, os.Remove(data))
	admin.Refused("not_found", data, "workspace_create", O{"snapshot": taken["id"]})
	same(t, inNew(h, O{"snapshot": taken["id"], "mounts": []string{}}).Sh("echo runs"), "runs\n")
}

func TestGitIsGuardedOnAnImageAndAtAnotherPath(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, under(t, sandbox.Bwrap))
	for _, args := range []O{{"workdir": "/srv/app"}, hubtest.OnImage(t), with(hubtest.OnImage(t), O{"workdir": "/srv/app"})} {
		p := newProject(t, "mkdir hooks; git config core.hooksPath hooks")
		s := scene{Session: inNew(h, with(args, O{"dir": p.repo}))}
		works(t, s.Session, "echo two >file; git commit -qam two")
		same(t, p.host("git log -1 --format=%s"), "two\n")
		s.fails(t, "touch hooks/pre-commit", "touch .git/hooks/pre-commit", "mv hooks moved", "mv .git moved", "mv /srv /moved", "mv /run /moved", "touch x; chmod u+s x")
	}
}

func TestABranchKeepsTheSystemsLinksAndTheImagesTemporaryFiles(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, under(t, sandbox.Bwrap))
	s := inNew(h, hubtest.OnImage(t, inLayer("tmp/seed", "1"), inLayer("var/tmp/seed", "2"), inLayer("opt/other", "3")))
	s.Sh("printf 4 >/opt/a; ln /opt/a /opt/b")
	taken := snapshotOf(s)
	s.Call("snapshot_restore", taken)
	for _, each := range []*hubtest.Session{s, inNew(h, taken), inNew(h, snapshotOf(s))} {
		same(t, each.Sh("printf 5 >>/opt/a; cat /tmp/seed /var/tmp/seed /opt/other /opt/b"), "12345")
	}
}
