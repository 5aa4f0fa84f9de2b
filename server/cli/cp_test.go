package cli_test

import (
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

func cpWritesNothingOutside(u *user) {
	u.prints(`mkdir outside; echo safe > outside/file; sandhub exec -- sh -c 'ln -s ../outside bin; ln -s ../outside/file archive; echo new > file; chmod 777 file'`, "")
	u.prints(`umask 027; sandhub cp :. into && stat -c %a into/file && sandhub exec -- sh -c 'rm bin archive; mkdir bin; echo new | tee bin/file archive > file2'`, "750\n")
	// That copy has left links in the way of later ones.
	u.fails(`sandhub cp :bin into`, 1, "in the way")
	u.fails(`sandhub cp :. into`, 1, "nothing was changed")
	u.prints(`test ! -e into/file2 && sandhub cp :archive into && sandhub cp :archive into/archive && ls outside && cat outside/file`, "file\nsafe\n")
}

func cpWorksUnderAPolicy(u *user) {
	u.prints(`echo '{allow: [cat], deny_paths: ["*.pem"]}' > policy.yaml; mkdir dir; echo text > dir/file; chmod 755 dir/file`, "")
	hubtest.Serve(u.t, u.binary, u.dataDir, "--policy", filepath.Join(u.dir, "policy.yaml"))
	u.env = append(u.env, "SANDHUB_TOKEN="+hubtest.Token)
	u.prints(`sandhub cp dir/file : && sandhub cp :file back && test -x back && sandhub cp dir : && sandhub cp :dir copy && cat copy/file`, "text\n")
	u.fails(`touch dir/key.pem; sandhub cp dir :other`, 1, "policy")
}
