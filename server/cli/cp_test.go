package cli_test

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"

	"sandhub/server/hubtest"
)

func cpKeepsADirectoryAsItIs(u *user) {
	u.prints(`umask 022; mkdir -p src/{.git,empty,a/b}; cd src; echo '*' > .gitignore; echo ref > .git/HEAD; head -c 6000000 /dev/urandom > a/b/big
		echo odd > $'-a: b\n%?#\xff'; echo '#!/bin/sh' > run; chmod 750 run; ln -s run link; ln -s /nowhere dangling; mkfifo fifo`, "")
	hubtest.Expect(u.t, u.sh(`sandhub cp src : && rm src/fifo`), hubtest.Object{"code": 0, "stderr": hubtest.Part("skipped fifo")})
	u.prints(`umask 022; sandhub cp :src back && diff -r --no-dereference src back && stat -c %a back/run`, "750\n")
	u.prints(`sandhub cp :src back && sandhub cp :src back && diff -r --no-dereference src back/src`, "")
	u.prints(`sandhub cp src/a/. :flat && sandhub cp :flat/. . && ls b`, "big\n")
	u.prints(`sandhub exec ln src/run src/hard && sandhub cp :src linked && cat linked/hard linked/run`, "#!/bin/sh\n#!/bin/sh\n")

	u.prints(`sandhub cp src/run :bin/ && sandhub exec bin/run && sandhub cp default:bin/run new/name && test -x new/name`, "")
	u.prints(`sandhub cp src/run ':-a b' && sandhub cp ':-a b' /dev/fd/1 > got && cat got`, "#!/bin/sh\n")
	u.prints(`cat src/a/b/big | sandhub cp - :piped/big && sandhub cp :piped/big - | cmp - src/a/b/big && test ! -e ./-`, "")
	u.fails(`sandhub cp :src -`, 1, "is a directory")
	u.fails(`echo | sandhub cp - :`, 1, "has no name")
	u.fails(`echo | sandhub cp - :src`, 1, "directory")
	u.window("cp", "src/a/b/big", ":").shows("", "5.7 MiB of 5.7 MiB (100%)")
	u.fails(`sandhub cp :missing .`, 1, "does not exist")
	u.fails(`sandhub cp missing :`, 1, "no such file")
	u.fails(`sandhub cp src :/tmp/x`, 1, "outside")
	u.fails(`sandhub cp src :bin/run`, 1, "bin/run")
	u.fails(`sandhub cp a b`, 1, "exactly one")
}

// The workspace's tar is replaced by one that sends archives of the test's making.
func cpWritesNothingOutside(u *user) {
	u.prints(`mkdir outside; echo safe > outside/file; printf '#!/bin/sh\ncat archive\n' > tar; chmod +x tar; sandhub cp tar :bin/`, "")
	u.prints(`sandhub workspace update -e "PATH=$(sandhub exec pwd)/bin:/usr/bin:/bin"`, hubtest.Part("default"))
	outside := filepath.Join(u.dir, "outside")
	link := func(kind byte, name, to string) tar.Header {
		return tar.Header{Typeflag: kind, Name: name, Linkname: to}
	}
	for _, c := range []struct {
		code    int
		entries []tar.Header
	}{
		{1, []tar.Header{{Name: "../outside/file"}}},
		{1, []tar.Header{{Name: outside + "/file"}}},
		{1, []tar.Header{link(tar.TypeSymlink, "dir", outside), {Name: "dir/file"}}},
		{1, []tar.Header{link(tar.TypeSymlink, "dir", "../outside"), {Name: "dir/new"}}},
		{1, []tar.Header{link(tar.TypeLink, "hard", "../outside/file"), {Name: "hard"}}},
		{0, []tar.Header{link(tar.TypeSymlink, "soft", "../outside/file"), {Name: "soft", Mode: 0o4755}}},
		{0, []tar.Header{link(tar.TypeSymlink, "bin", "../outside"), link(tar.TypeSymlink, "archive", "../outside/file")}},
	} {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for _, entry := range c.entries {
			u.must(writer.WriteHeader(&entry))
		}
		u.must(writer.Close())
		u.must(os.WriteFile(filepath.Join(u.dir, "archive"), archive.Bytes(), 0o644))
		u.fails(`rm -rf into; sandhub cp archive : && sandhub cp : into`, c.code, "")
		u.prints(`ls outside; cat outside/file; find into -perm -4000`, "file\nsafe\n")
	}
	// The last archive has left links in the way of later copies.
	u.fails(`sandhub cp :bin into`, 1, "in the way")
	u.prints(`sandhub cp :archive into && sandhub cp :archive into/archive && ls outside && cat outside/file`, "file\nsafe\n")
}

func cpOfAFileWorksUnderAPolicy(u *user) {
	u.prints(`echo 'allow: [cat]' > policy.yaml; echo text > file; chmod 755 file; mkdir dir`, "")
	hubtest.Serve(u.t, u.binary, u.dataDir, "--policy", filepath.Join(u.dir, "policy.yaml"))
	u.env = append(u.env, "SANDHUB_TOKEN="+hubtest.Token)
	hubtest.Expect(u.t, u.sh(`sandhub cp file : && sandhub cp :file back && cat back`), hubtest.Object{"stdout": "text\n", "stderr": hubtest.Part("not its mode")})
	u.fails(`sandhub cp dir :`, 1, "tar")
}
