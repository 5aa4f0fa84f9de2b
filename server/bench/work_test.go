package bench

import (
	"os"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"sandhub/server/hubtest"
)

func BenchmarkRealWork(b *testing.B) {
	debian := os.Getenv("DEBIAN")
	if debian == "" {
		hubtest.Missing(b, "the directory that .ci/debian makes, named in DEBIAN")
	}
	goRoot := strings.TrimSpace(string(run(nil, "go", "env", "GOROOT")))
	h := startHub(b)
	admin := hubtest.Dial(b, h.URL, "")
	image := hubtest.Saved(b, hubtest.Image(b, v1.Config{}, must(os.ReadFile(debian+"/root.tar"))))
	plain := hubtest.Dial(b, h.URL, "workspace="+admin.Call("workspace_create", hubtest.Object{"mounts": []string{goRoot}}).Text("id"))
	onImage := hubtest.Dial(b, h.URL, "workspace="+admin.Call("workspace_create", hubtest.Object{"mounts": []string{goRoot}, "image": image}).Text("id"))
	unconfined := hubtest.Dial(b, startHub(b, "--sandbox", "none").URL, "")
	dir := hubtest.Dir(b)
	env := append(h.environment(b), "HOME="+dir, "TMPDIR="+dir)
	everywhere := func(script string) []func() time.Duration {
		return []func() time.Duration{
			timed(func() { plain.Sh(script, hubtest.Object{"timeout_ms": 600_000}) }),
			timed(func() { onImage.Sh(script, hubtest.Object{"timeout_ms": 600_000}) }),
			timed(func() { run(env, "bash", "-c", "cd; "+script) }),
			timed(func() { unconfined.Sh(script, hubtest.Object{"timeout_ms": 600_000}) }),
		}
	}
	compare := func(work, prepare, script string, rounds int) {
		race(0, 1, everywhere(prepare)...)
		r := race(rounds, 1, everywhere(script)...)
		row(work, r[0], "the same outside", r[2], r[0].median()/r[2].median(), "≤ 1.05")
		row("the same on an image", r[1], "the same", r[2], r[1].median()/r[2].median(), "≤ 1.15")
		row("*bound:* the same with `--sandbox none`", r[3], "the same", r[2], r[3].median()/r[2].median(), "")
	}
	compare("`tar` and `find` over 10,000 files",
		`for dir in tree/package{0..99}/module{0..9}; do mkdir -p $dir; for n in {0..9}; do printf '%02000d' $n >$dir/file$n; done; done; sync -f .`,
		"tar cf - tree | wc -c; find tree -size +1 | wc -l", 100)
	// A new flag misses the cache for this one package.
	compare("compiling Go's `net/http`", "true", "GOCACHE=$PWD/cache "+goRoot+"/bin/go build -gcflags=-trimpath=/$RANDOM$RANDOM net/http", 15)
}
