package e2b_test

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sandhub/server/hubtest"
)

// TestTheSDKs runs testdata/sdk against a hub's program, with the variables that its command line prints.
func TestTheSDKs(t *testing.T) {
	t.Parallel()
	needBwrap(t)
	node := cmp.Or(os.Getenv("NEW_NODE"), "node")
	python := cmp.Or(os.Getenv("DATA_PYTHON"), "python3")
	hubtest.Need(t, "test", "-d", "testdata/sdk/node_modules")
	hubtest.Need(t, node, "-e", "const [major, minor] = process.versions.node.split('.'); process.exit(+(major * 100 + +minor < 2219))")
	hubtest.Need(t, python, "-c", "import matplotlib, pandas")
	hubtest.Need(t, "test", "-d", "/usr/share/jupyter/kernels/ir")

	binary := hubtest.Build(t)
	path := "PATH=" + strings.Join([]string{dirOf(t, node), dirOf(t, python), filepath.Dir(binary), "/usr/bin", "/bin"}, ":")
	data := filepath.Join(hubtest.Dir(t), "data")
	serve := exec.Command(binary, "serve", "--data-dir", data, "--listen", "127.0.0.1:0", "--network", "none")
	serve.Env = []string{path, "HOME=" + os.Getenv("HOME")}
	hubtest.ServeCommand(t, serve)

	ctx, cancel := context.WithTimeout(t.Context(), 2*hubtest.Patience)
	defer cancel()
	suite := exec.CommandContext(ctx, "sh", "-ec", `eval "$(sandhub e2b env)"; : "${E2B_API_URL?}"; exec node --test --test-force-exit --test-timeout 300000 --test-reporter spec *.test.js`)
	suite.Dir = "testdata/sdk"
	suite.Env = []string{path, "SANDHUB_DATA_DIR=" + data, "SANDHUB_TOKEN=" + hubtest.Token, "E2B_DOMAIN=localhost"}
	if out, err := suite.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func dirOf(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Dir(path)
}
