package cgroup

import (
	"maps"
	"path/filepath"
	"testing"
)

const mounts = `30 25 0:26 / /sys/fs/cgroup/unified rw shared:4 - cgroup2 cgroup2 rw,nsdelegate
31 25 0:27 /docker/a /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
32 25 0:28 /docker/other /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
`

func TestFindingTheOwnGroups(t *testing.T) {
	got := ownDirs("3:memory:/docker/a\n2:cpu,cpuacct:/docker/a/b\n0::/user.slice/x:y.scope\n", mounts)
	want := map[string]string{"": "/sys/fs/cgroup/unified/user.slice/x:y.scope", CPU: "/sys/fs/cgroup/cpu,cpuacct/b", cpuTime: "/sys/fs/cgroup/cpu,cpuacct/b"}
	if !maps.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
}

func FuzzOwnDirs(f *testing.F) {
	f.Add("0::/../outside\n2:cpu:/docker/a/../b\n")
	f.Fuzz(func(t *testing.T, membership string) {
		for _, dir := range ownDirs(membership, mounts) {
			if inside, err := filepath.Rel("/sys/fs/cgroup", dir); err != nil || !filepath.IsLocal(inside) {
				t.Fatalf("%q leads to %s", membership, dir)
			}
		}
	})
}
