package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sandhub/server/hubtest"
)

const (
	treeFiles = 10_000
	treeBytes = 200 << 20
)

// fillTree makes 10,000 files in 1,100 directories.
var fillTree = fmt.Sprintf(`python3 -c '
import os
for n in range(%d):
    os.makedirs(folder := f"package{n // 100}/module{n // 10 %% 10}", exist_ok=True)
    with open(f"{folder}/file{n}", "wb") as file: file.write(os.urandom(%d))'`, treeFiles, treeBytes/treeFiles)

// firstCommand times a new workspace and its first command, and then deletes it.
func firstCommand(s *hubtest.Session, args hubtest.Object) func() time.Duration {
	return func() time.Duration {
		began := time.Now()
		made := hubtest.Object{"workspace": s.Call("workspace_create", args)["id"]}
		s.Sh("true", made)
		took := time.Since(began)
		s.Call("workspace_delete", made)
		return took
	}
}

func diskBytes(dir string) float64 {
	return must(strconv.ParseFloat(strings.Fields(string(run(nil, "du", "-sB1", "--exclude=scratch", "--exclude=work", dir)))[0], 64))
}

func megabytes(bytes float64) string { return fmt.Sprintf("%.0f MiB", bytes/(1<<20)) }

func BenchmarkSnapshots(b *testing.B) {
	data := filepath.Join(hubtest.Dir(b), "data")
	s := hubtest.Dial(b, startHub(b, "--data-dir", data, "--max-snapshots", "0").URL, "")
	s.Sh(fillTree)
	tree := filepath.Join(data, "workspaces", s.Call("workspace_info").Text("id"), "trees/main/files")
	empty := diskBytes(data)
	taken := hubtest.Object{"snapshot": s.Call("snapshot_create")["id"]}
	syscall.Sync()

	copied := filepath.Join(hubtest.Dir(b), "copy")
	r := race(5, 3, firstCommand(s, taken), firstCommand(s, nil), func() time.Duration {
		defer os.RemoveAll(copied)
		return timed(func() { run(nil, "cp", "-a", tree, copied) })()
	})
	const branch = "a branch of 10,000 files and 200 MiB, and its first command"
	overlaid := os.Geteuid() == 0
	row(branch, r[0], "an empty workspace and its first command", r[1], r[0].median()/r[1].median(), map[bool]string{true: "≤ 2"}[overlaid])
	row("the same", r[0], "`cp -a`", r[2], r[0].median()/r[2].median(), "≤ 1")
	if overlaid {
		for range 50 {
			s.Sh("true", hubtest.Object{"workspace": s.Call("workspace_create", taken)["id"]})
		}
		used := diskBytes(data) - empty
		row("disk for that snapshot and 50 branches that have run a command", megabytes(used), "the tree", megabytes(diskBytes(tree)), used/diskBytes(tree), "≤ 1.1")
	}

	afterChange := func(work func()) func() time.Duration {
		return func() time.Duration {
			s.Sh("echo more >>package1/module1/file110")
			return timed(work)()
		}
	}
	r = race(5, 4, afterChange(func() { s.Call("snapshot_create") }), timed(func() { run(nil, "find", tree) }))
	row("a snapshot after one file has changed", r[0], "`find` over the tree", r[1], r[0].median()/r[1].median(), "≤ 5")
}

func BenchmarkImage(b *testing.B) {
	s := hubtest.Dial(b, startHub(b).URL, "")
	image := hubtest.OnImage(b, hubtest.File("root/.profile", "true"))
	r := race(10, 10, firstCommand(s, image), firstCommand(s, nil))
	row("a new workspace on a pulled image, and its first command", r[0], "the same with no image", r[1], r[0].median()/r[1].median(), "≤ 1.5")
}
