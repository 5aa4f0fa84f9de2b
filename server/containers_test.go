package server_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"sandhub/hub/volume/container"
	"sandhub/server/hubtest"
)

// startRegistry returns the address of a registry that wants a password, and a file that holds it.
func startRegistry(t *testing.T) (address, authFile string) {
	hubtest.Need(t, "docker-registry", "--version")
	listener, dir := must(net.Listen("tcp", "127.0.0.1:0")), hubtest.Dir(t)
	address = listener.Addr().String()
	listener.Close()
	for name, content := range map[string]string{
		"htpasswd":  "operator:" + string(must(bcrypt.GenerateFromPassword([]byte("registry-password"), bcrypt.MinCost))),
		"auth.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, address, base64.StdEncoding.EncodeToString([]byte("operator:registry-password"))),
		"config.yml": fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %s/blobs}}\nhttp: {addr: %q}\nauth: {htpasswd: {realm: test, path: %[1]s/htpasswd}}\n",
			dir, address),
	} {
		must(0, os.WriteFile(dir+"/"+name, []byte(content), 0o644))
	}
	registry := exec.Command("docker-registry", "serve", dir+"/config.yml")
	must(0, registry.Start())
	t.Cleanup(func() { _, _ = registry.Process.Kill(), registry.Wait() })
	eventually(t, "the registry listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address, dir + "/auth.json"
}

func TestBuildAndPushAContainer(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "buildah", "--version")
	hubtest.Need(t, "/bin/busybox", "true")
	if os.Geteuid() != 0 { // CI also runs these tests as root
		t.Skip("this test needs root, or subordinate ids for buildah")
	}
	hubtest.Need(t, "runc", "--version")
	address, authFile := startRegistry(t)
	h, s := start(t)
	s.Refused("unknown_tool", "--container-builds", "container_build")
	restart := func(authFile string) {
		h.Options.Server.Builder = must(h.Core.NewBuilder(container.Config{Registry: address + "/team", AuthFile: authFile, Insecure: true}))
		h.Stop()
		h.Start()
		s = h.Session("")
	}
	restart("")
	tag := O{"tag": address + "/team/app:1"}
	build := func(dockerfile string) int {
		s.Call("write", O{"path": "app/Dockerfile", "content": dockerfile})
		return s.Send("container_build", tag, O{"context": "app", "build_args": O{"WHO": "$(me)"}})
	}
	s.Sh("mkdir app; cp /bin/busybox app/; ln -s / out; ln -s " + authFile + " app/leak")
	built := s.Result(build("FROM scratch\nARG WHO\nCOPY busybox /\nRUN [\"/busybox\", \"sh\", \"-c\", \"echo hi $WHO; echo interfaces $(/busybox grep -cE '^ *(eth|en)' /proc/net/dev)\"]\n"))
	expect(t, built, O{"exit_code": 0, "image": Part("sha256:"), "stdout": Part("hi $(me)\ninterfaces 0\n")})
	expect(t, s.Call("container_push", tag), O{"digest": nil, "stderr": Part("auth")})
	restart(authFile)
	expect(t, s.Call("container_push", tag), O{"exit_code": 0, "digest": Part("sha256:")})
	expect(t, s.Exec("cat "+authFile), O{"success": false})

	expect(t, s.Result(build("FROM scratch\nCOPY leak /\n")), O{"image": nil})
	expect(t, s.Result(build("FROM dir:"+hubtest.Dir(t)+"\n")), O{"image": nil})
	expect(t, s.Failure(build("FROM scratch\nRUN --network=host true\n")), O{"code": "refused", "message": Part("line 2")})
	s.Refused("refused", "/team/", "container_push", O{"tag": address + "/teammate/app"})
	s.Refused("invalid", "image name", "container_build", O{"tag": address + "/team/../app"})
	s.Refused("outside_workspace", "", "container_build", tag, O{"context": "out", "dockerfile": "app/Dockerfile"})
	s.Refused("outside_workspace", "", "container_build", tag, O{"dockerfile": "/etc/passwd"})
}
