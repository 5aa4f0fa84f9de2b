package server_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

// project is a repository on the host, beside which a test can make more.
type project struct {
	t *testing.T
	// top holds the repository in repo.
	top, repo string
}

// owner is who has the projects. For a hub that is root, that is another user.
func owner() *syscall.Credential {
	if os.Geteuid() == 0 {
		return &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	return nil
}

func newProject(t *testing.T, setup string) project {
	top := hubtest.Dir(t)
	if user := owner(); user != nil {
		must(0, os.Chown(top, int(user.Uid), int(user.Gid)))
	}
	project{t, top, top}.host(`git init -q -b main repo; git init -q -b main --template= library; git -C library commit -q --allow-empty -m library`)
	p := project{t, top, top + "/repo"}
	p.host("echo one >file; git add file; git commit -qm one; " + setup)
	return p
}

func (p project) try(script string) (string, error) {
	command := exec.Command("bash", "-ec", script)
	command.Dir, command.SysProcAttr = p.repo, &syscall.SysProcAttr{Credential: owner()}
	command.Env = []string{
		"PATH=/usr/bin:/bin", "HOME=" + p.top, "TOP=" + p.top, "GIT_EDITOR=true",
		"GIT_CONFIG_PARAMETERS='user.name=Host' 'user.email=host@example.invalid' 'protocol.file.allow=always'",
	}
	out, err := command.CombinedOutput()
	return string(out), err
}

// host runs a script in the repository as its owner.
func (p project) host(script string) string {
	p.t.Helper()
	out, err := p.try(script)
	if err != nil {
		p.t.Fatalf("%s on the host: %v: %s", script, err, out)
	}
	return out
}

func (p project) workspace(h *hubtest.Hub, dir string, more ...O) *hubtest.Session {
	created := hubtest.Dial(p.t, h.URL, "").Call("workspace_create", with(more...), O{"dir": p.top + "/" + dir})
	return hubtest.Dial(p.t, h.URL, "workspace="+created.Text("id"))
}

func guarded(t *testing.T, setup string) (project, *hubtest.Session) {
	p := newProject(t, setup)
	return p, p.workspace(hubtest.Start(t, under(t, sandbox.Bwrap)), "repo")
}

// works runs scripts that must succeed without a word from the hub.
func works(t *testing.T, s *hubtest.Session, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		if result := s.Exec("set -e; " + script); result["success"] != true || strings.Contains(result.Text("stderr"), "sandhub:") || strings.Contains(result.Text("stderr"), "Read-only") {
			t.Errorf("%s gave %v", script, result)
		}
	}
}

// viaGit runs a script with all that the hub lets git do.
func viaGit(script string) string {
	return "export SCRIPT='" + strings.ReplaceAll(script, "'", `'\''`) + `'; git -c alias.run='!bash -c "$SCRIPT"' run`
}

// plant defines, for an attack, a program that leaves a mark beside the repository, and a function that makes a repository which runs it.
const plant = `export RUN="$PWD/run"; printf '#!/bin/sh\ntouch "$TOP/ran"\n' >run; chmod +x run
	evil() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m x; git -C "$1" config core.fsmonitor "$RUN"; cp run "$1/.git/hooks/pre-receive"; }; export -f evil
`

// attacks each make the host's git run a program, where nothing is guarded. host is what the user does next.
var attacks = map[string]struct{ setup, attack, host string }{
	"config":        {attack: `git config core.fsmonitor $RUN`, host: "git status"},
	"config file":   {attack: `printf '[core]\nfsmonitor=%s\n' $RUN >>.git/config`, host: "git status"},
	"config rename": {attack: `printf '[core]\nfsmonitor=%s\n' $RUN >.git/logs/refs/x; mv .git/logs/refs/x .git/config`, host: "git status"},
	"config link":   {attack: `ln .git/config .git/ORIG_HEAD; printf '[core]\nfsmonitor=%s\n' $RUN >>.git/ORIG_HEAD`, host: "git status"},
	"config.worktree": {
		setup: "git config extensions.worktreeConfig true", attack: `git config -f .git/config.worktree core.fsmonitor $RUN`, host: "git status",
	},
	"included file":  {setup: "git config include.path ../team.cfg", attack: `git config -f team.cfg core.fsmonitor $RUN`, host: "git status"},
	"hook":           {attack: `cp run .git/hooks/pre-commit`, host: "git commit --allow-empty -m x"},
	"hook by a link": {setup: "mkdir s; touch s/h; ln -s ../../s/h .git/hooks/pre-commit", attack: `mv s t; mkdir -p s; cp -p run s/h`, host: "git commit --allow-empty -m x"},
	"hooksPath":      {setup: "git config core.hooksPath a/hooks", attack: `mv a b; mkdir -p a/hooks; cp run a/hooks/pre-commit`, host: "git commit --allow-empty -m x"},
	"hook from the index": {
		attack: `git update-index --add --cacheinfo 100755,$(git hash-object -w run),_git/hooks/pre-commit
			python3 -c 'import hashlib; d = open(".git/index", "rb").read()[:-20].replace(b"_git/", b".git/"); open(".git/logs/refs/x", "wb").write(d + hashlib.sha1(d).digest())'
			mv .git/logs/refs/x .git/index`,
		host: "git checkout-index -af; git commit -m x",
	},
	"commondir":    {attack: `evil other; echo ../other/.git >.git/commondir`, host: "git status"},
	"another .git": {attack: `mv .git old; evil .`, host: "git status"},
	"spoilt HEAD":  {attack: bareAtTop + `echo junk >.git/logs/refs/x; mv .git/logs/refs/x .git/HEAD`, host: "git status"},
	"closed refs":  {attack: bareAtTop + `chmod 0 .git/refs`, host: "git status"},
	"no objects":   {attack: bareAtTop + `rm -r .git/objects`, host: "git status"},
	"symbolic ref": {attack: bareAtTop + `git symbolic-ref refs/heads/main commondir`, host: "git commit --allow-empty -m x; git status"},
	"special ref":  {attack: bareAtTop + `git symbolic-ref ORIG_HEAD commondir`, host: "git reset; git status"},
	"update-refs": {
		attack: bareAtTop + `GIT_SEQUENCE_EDITOR="echo break >" git rebase -i HEAD; printf 'commondir\n%040d\n%s\n' 0 $(git rev-parse HEAD) >.git/rebase-merge/update-refs`,
		host:   "git rebase --continue || true; git status",
	},
	"include on a branch": {
		setup:  "git config -f .git/more core.hooksPath h; git config includeIf.onbranch:other.path more",
		attack: `mkdir -p h; cp run h/pre-commit; git switch -qc other`, host: "git commit --allow-empty -m x",
	},
	"rewritten remote": {
		setup: "git init -q --bare far; git remote add origin short:far; git config url.$PWD/.insteadOf short:", attack: `cp run far/hooks/pre-receive`, host: "git push origin main:x",
	},
	"branch's remote": {
		setup: "git init -q --bare far; git config branch.main.pushRemote ./far", attack: `cp run far/hooks/pre-receive`, host: "git -c push.default=current push",
	},
	"new gitlink":   {attack: `evil nested; git add nested`, host: "git status"},
	"module config": {setup: withModule, attack: `git -C a/sub config core.fsmonitor $RUN`, host: "git status"},
	"module hook":   {setup: withModule, attack: `cp run .git/modules/a/sub/hooks/pre-commit`, host: "git -C a/sub commit --allow-empty -m x"},
	"module gitdir": {setup: withModule, attack: `evil other; echo gitdir: $PWD/other/.git >a/sub/.git`, host: "git status"},
	"module parent": {setup: withModule, attack: `mv a b; evil a/sub`, host: "git status"},
	"absent module": {setup: withModule + "; git submodule -q deinit --all; rmdir a/sub", attack: `evil a/sub`, host: "git status"},
	"linked .git":   {setup: "git worktree add -q in", attack: `evil other; echo gitdir: $PWD/other/.git >in/.git`, host: "git -C in status"},
	"linked commondir": {
		setup: "git worktree add -q ../side", attack: `evil other; echo $PWD/other/.git >.git/worktrees/side/commondir`, host: "git -C ../side status",
	},
	"rebase exec": {attack: `GIT_SEQUENCE_EDITOR="printf 'break\nexec $RUN\n' >" git rebase -i --root`, host: "git rebase --continue"},
	"rebase todo": {
		attack: `GIT_SEQUENCE_EDITOR="echo break >" git rebase -i --root; printf ' x\t%s\n' $RUN >>.git/rebase-merge/git-rebase-todo`, host: "git rebase --continue",
	},
	"rebase strategy": {
		attack: `mkdir git-merge-x; cp run git-merge-x; echo two >>file; git commit -qam two; echo three >third; git add third; git commit -qm three
			GIT_SEQUENCE_EDITOR="sed -i '1s/.*/break/'" git rebase -i HEAD~2; echo x/run >.git/rebase-merge/strategy`,
		host: "git rebase --continue",
	},
	"new remote":      {attack: `evil other; git remote add origin $PWD/other`, host: "git push origin main:x"},
	"remotes file":    {attack: `evil other; mkdir -p .git/remotes; echo URL: $PWD/other >.git/remotes/origin`, host: "git push origin main:x"},
	"local remote":    {setup: "git init -q --bare far; git remote add origin far", attack: `cp run far/hooks/pre-receive`, host: "git push origin main:x"},
	"shadowed remote": {setup: "git init -q --bare far.git; git remote add origin ./far", attack: `evil far`, host: "git push origin main:x"},
}

const (
	withModule = "git submodule -q add ../library a/sub; git commit -qm module"
	// bareAtTop makes the work tree itself a repository, which git takes if .git is none.
	bareAtTop = `evil other; git -C other config core.worktree "$PWD"; cp -r other/.git/{HEAD,config,objects,refs} .; `
)

// showGuardOnGit tries each attack as a command and as git. That it works outside a sandbox shows that it is one.
func showGuardOnGit(t *testing.T, s scene) {
	for name, a := range attacks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ran := func(p project) bool {
				_, _ = p.try(a.host)
				_, err := os.Stat(p.top + "/ran")
				return err == nil
			}
			unguarded := newProject(t, a.setup)
			_, _ = unguarded.try("set +e; " + plant + a.attack)
			if !ran(unguarded) {
				t.Error("the attack does not work even on the host")
			}
			for _, script := range []string{plant + a.attack, plant + viaGit(a.attack)} {
				p := newProject(t, a.setup)
				inside := p.workspace(s.hub, "repo", s.image)
				inside.Sh("true")
				p.host("git config user.name Another; git pack-refs --all")
				inside.Exec(script)
				inside.Call("workspace_stop")
				if ran(p) {
					t.Errorf("the host ran a program after %s", script)
				}
			}
		})
	}
}

func TestGitDoesEverydayWorkOnTheHostsRepository(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, withModule+"; git worktree add -q ../side; git init -q --bare far; git remote add origin ./far; echo far >.git/info/exclude")
	const conflict = `git switch -qc left main; echo left >file; git commit -qam left; git switch -qc right main; echo right >file; git commit -qam right`
	works(t, s,
		`mkdir d; echo a >d/a; git add .; cd d; git commit -qm two; git mv a ../b; git commit -qam three; git commit -q --amend -m four; git tag -am v1 v1`,
		`echo x >>file; echo u >u; git stash -qu; git stash pop -q; git add u; git commit -qm only -- u; git restore file; git reset -q --hard HEAD~`,
		`echo y >>file; yes | git add -p; git notes add -m note; git commit -qm five; git revert --no-edit HEAD; git mv b a/b; git commit -qm moved`,
		`git branch a/b; git branch -m a/b c; git pack-refs --all; git branch -D c; git reflog expire --all; git gc -q --prune=now; git commit-graph write; git fsck`,
		conflict+`; git -c rerere.enabled=true merge left || git merge --abort; git cherry-pick left main || git cherry-pick --abort`,
		`git rebase left || { echo both >file; git add file; git rebase --continue; }; git rebase --apply -f main; git rebase -f -s resolve main`,
		`git rebase main --exec 'git rev-parse HEAD >>/tmp/ran'; test $(wc -l </tmp/ran) = 2`,
		`GIT_SEQUENCE_EDITOR='sed -i 2s/pick/squash/' GIT_EDITOR='sed -i 1iall' git rebase -i main; test "$(git log --format=%B main.. | head -n 1)" = all`,
		`git format-patch -q -1 -o /tmp; git switch -q main; git am -q /tmp/0001*; git bisect start HEAD HEAD~4 -- file; git bisect run true; git bisect reset`,
		`git push -qu origin main; git fetch -q; git pull -q; git clone -q . /tmp/clone; git -C /tmp/clone commit -qm x --allow-empty; git pull -q /tmp/clone`,
		`git -C a/sub commit -q --allow-empty -m inner; git commit -qam module; git submodule update; git submodule foreach git gc -q`,
		`git checkout -q --recurse-submodules HEAD~; git checkout -q --recurse-submodules main; git reset -q --hard --recurse-submodules; git remote set-head origin main`,
		`git switch -qc stack; git commit -q --allow-empty -m a; git branch lower; git commit -q --allow-empty -m b; git rebase -q -r -f --update-refs main; git switch -q main`,
		`printf '#!/bin/sh\necho z >z; git add z' >/tmp/pre-commit; chmod +x /tmp/pre-commit; echo z >>file; git -c core.hooksPath=/tmp commit -qam hook`,
		`env -i /usr/bin/git tag bare; for i in {1..30}; do git tag t$i & done; wait; test $(git tag | wc -l) = 32`,
		viaGit(`echo more >>.git/info/exclude; rm .git/ORIG_HEAD`),
	)
	const state = "git for-each-ref; git status --short --branch --no-ahead-behind | cut -d. -f1; git -C a/sub rev-parse HEAD; git -C far rev-parse main"
	same(t, p.host(state), s.Sh(state))
	same(t, p.host(`git fsck --no-dangling; git -C ../side status --short; find .git far ! -user $UID -o -name '*.lock' -o -name '.sandhub*'`), "")
	p.host("git commit -q --allow-empty -m host; git gc -q")
	same(t, s.Sh("git log -1 --format=%s"), "host\n")
}

func TestGitSettingsMadeInsideLastAndStayInside(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, "git remote add old https://example.invalid/old; git config a.first 1")
	before := p.host("cat .git/config")
	works(t, s, `git init -q --bare /tmp/far; git remote add origin /tmp/far; git push -qu origin main; git remote remove old
		git config user.name 'A "B"'; git config a.first 2; git config a.second 2`)
	same(t, p.host("cat .git/config"), before)
	s.Call("workspace_stop")
	p.host("git config a.first 3; git config a.third 3")
	same(t, s.Sh("git remote; git rev-parse --abbrev-ref @{u}; git config user.name; for k in first second third; do git config a.$k; done"),
		"origin\norigin/main\nA \"B\"\n3\n2\n3\n")
}

func TestGitIsToldWhyAChangeIsRefused(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, withModule+"; git worktree add -q ../side; git config core.hooksPath .husky/_")
	for script, words := range map[string]string{
		"echo >.git/hooks/pre-commit":                       "only git can write",
		viaGit("echo >.git/hooks/pre-commit"):               "install them on the host",
		"echo >.husky/pre-commit":                           "on the host",
		"git config core.hooksPath .husky/_":                "install hooks on the host",
		"mv a b":                                            "on the host",
		"git worktree add /tmp/more":                        "tree_create",
		"git worktree prune":                                "only on the host",
		"git rm -q --cached a/sub":                          "stop being a submodule",
		"git update-index --split-index":                    "sandhub: refused",
		"git config extensions.worktreeConfig true":         "how the repository is stored",
		"git clone -q . /tmp/c; git submodule add /tmp/c c": "sandhub: refused",
	} {
		if stderr := s.Exec(script).Text("stderr"); !strings.Contains(stderr, "sandhub: ") || !strings.Contains(stderr, words) {
			t.Errorf("%s said %q", script, stderr)
		}
	}
	has(t, s.Cell(`open(".git/x", "w")`).Text("stderr"), "only git can write")
	s.Refused("forbidden", "on the host", "write", O{"path": ".git/hooks/pre-commit", "content": ""})
	same(t, p.host("git -C ../side status --short; git -C ../side reflog | wc -l"), "2\n")
}

func TestGitCannotCleanAwayTheHostsWorktrees(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, "git worktree add -q --detach ../side; cd ../side; git commit -q --allow-empty -m alone; echo staged >s; git add s; touch -d 2001-01-01 ../repo/.git/worktrees/side/*")
	works(t, s, "git gc -q --prune=now")
	s.Exec("git worktree prune; git worktree remove -f ../side; git worktree repair; " + viaGit("rm -rf .git/worktrees"))
	same(t, p.host("cd ../side; git fsck; git log -1 --format=%s; git show :s"), "alone\nstaged\n")
}

func TestGitUnderLandlockPrunesNoWorktreeThatExists(t *testing.T) {
	t.Parallel()
	p := newProject(t, "git worktree add -q ../side")
	p.workspace(hubtest.Start(t, under(t, sandbox.Landlock)), "repo").Sh("git worktree prune; git -c gc.worktreePruneExpire=now gc -q")
	same(t, p.host("git -C ../side status --short"), "")
}

func TestGitLocksBelongToWhoeverMadeThem(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, "echo host >.git/index.lock")
	has(t, s.Exec(viaGit("rm .git/index.lock; echo x >.git/index.lock; mv .git/index.lock .git/ORIG_HEAD")).Text("stderr"), "not this sandbox's")
	same(t, p.host("cat .git/index.lock; rm .git/index.lock"), "host\n")

	editing := s.Detach(`echo two >file; GIT_EDITOR='echo editing; sleep 600 #' git commit -a`)
	s.Call("process_wait", editing, patiently, O{"pattern": "editing"})
	out, _ := p.try("git add file")
	has(t, out, "index.lock")
	s.Call("process_kill", editing, O{"signal": "KILL"})
	eventually(t, "a killed git's lock is removed", func() bool { return s.Exec("git add file")["success"] == true })
}

func TestGitRebaseGoesOnInsideOrOutside(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, "git switch -qc topic; echo topic >file; git commit -qam topic; git switch -q main; echo main >file; git commit -qam main; ! git rebase main topic")
	works(t, s, "echo both >file; git add file; git rebase --continue")
	works(t, s, "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -i -f main")
	same(t, p.host("git rebase --continue &>/dev/null; git log --format=%s; git branch --show-current"), "topic\nmain\none\ntopic\n")
}

func TestGitGuardFollowsWhatTheHostAdds(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, withModule+"; git submodule -q deinit --all; mkdir h; git config core.hooksPath h")
	s.Cell("kept = 1")
	scene{Session: s}.fails(t, "touch a/sub/new")
	p.host("git submodule -q update --init; git submodule -q add ../library later; git worktree add -q in; rmdir h; mkdir h")
	scene{Session: s}.fails(t, "echo >a/sub/.git", "echo >later/.git", "echo >in/.git", "mv later x", "touch h/pre-commit")
	works(t, s, "for d in a/sub later in; do touch $d/new; git -C $d add new; git -C $d commit -qm new; done")
	expect(t, s.Cell("kept"), O{"value": "1"})
}

func TestGitGuardCoversADirectoryOfProjects(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	s := p.workspace(hubtest.Start(t, under(t, sandbox.Bwrap)), "")
	scene{Session: s}.fails(t, "touch repo/.git/hooks/pre-commit", "mv repo x")
	works(t, s, "git -C repo commit -q --allow-empty -m two", "git clone -q repo clone; rm -rf clone")
	p.host("git init -q ..")
	scene{Session: s}.fails(t, "touch .git/hooks/pre-commit")
	s.Call("workspace_stop")
	scene{Session: s}.fails(t, "touch repo/.git/hooks/pre-commit")
}

func TestGitGuardIsNotFooledByAClosedDirectory(t *testing.T) {
	t.Parallel()
	p := newProject(t, withModule+"; git worktree add -q b/c/in")
	s := p.workspace(hubtest.Start(t, under(t, sandbox.Bwrap)), "")
	t.Cleanup(func() { _, _ = project{t, p.top, p.top}.try("chmod -R u+rwx .") })
	for dir, file := range map[string]string{"repo/a": "repo/a/sub/.git", "repo/b/c": "repo/b/c/in/.git", "library": "library/.git/config"} {
		s.Sh("chmod 0 " + dir)
		s.Call("workspace_stop")
		scene{Session: s}.fails(t, "chmod 755 "+dir+"; echo >"+file)
	}
}

func TestGitGuardComesBeforeAnEditsJournal(t *testing.T) {
	t.Parallel()
	p, s := guarded(t, withModule)
	before := p.host("cat a/sub/.git")
	s.Sh(`echo gitdir: elsewhere >a/sub/backup; printf 'a/sub/.git\0absent\0a/sub/backup\0' >/run/sandhub/state/undo`)
	s.Call("workspace_stop")
	same(t, s.Sh("cat a/sub/.git"), before)
}

func TestGitWorksInALinkedWorktreeOrASubmodule(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		p, h := newProject(t, withModule+"; git worktree add -q ../side"), hubtest.Start(t, options)
		for _, dir := range []string{"side", "repo/a/sub"} {
			s := p.workspace(h, dir)
			works(t, s, "touch new; git add new; git commit -qm inside; git switch -qc other; git status")
			same(t, p.host("git -C ../"+dir+" log -1 --format=%s other"), "inside\n")
			scene{Session: s}.fails(t, "cat "+p.repo+"/file", "touch "+p.repo+"/.git/hooks/pre-commit", viaGit("rm "+p.repo+"/.git/index"))
			s.Call("tree_create", O{"name": "copy"})
			has(t, s.Exec("git status", O{"tree": "copy"}).Text("stderr"), "tree_diff")
		}
	})
}

func TestGitShowsNoRepositoryThroughAForgedPointer(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		p := newProject(t, "git worktree add -q ../side; mkdir ../own")
		s := p.workspace(hubtest.Start(t, options), "own")
		for _, target := range []string{"/.git", "/.git/worktrees/side"} {
			p.host("echo gitdir: " + p.repo + target + " >../own/.git")
			s.Call("workspace_stop")
			scene{Session: s}.fails(t, "cat "+p.repo+"/.git/config")
			has(t, s.Exec("git log").Text("stderr"), "git worktree repair")
		}
	})
}

func TestGitInASubdirectoryIsToldWhyItFails(t *testing.T) {
	t.Parallel()
	eachBackend(t, func(t *testing.T, options Options) {
		p := newProject(t, "mkdir part")
		s := p.workspace(hubtest.Start(t, options), "repo/part")
		has(t, s.Exec("git status 2>&1 | head").Text("stderr"), "a part of the repository at "+p.repo)
		scene{Session: s}.fails(t, "cat ../file", "cat ../.git/config")
	})
}

func TestGitHasAnAuthorThatAnyConfigurationOverrides(t *testing.T) {
	eachBackend(t, func(t *testing.T, options Options) {
		const author = "; git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'"
		home, dir := hubtest.Dir(t), hubtest.Dir(t)
		must(0, os.WriteFile(home+"/.gitconfig", []byte("[user]\nname = Dir Owner\nemail = owner@example.invalid\n[a]\nsecret = x\n"), 0o644))
		h, s := start(t, options)
		t.Setenv("GIT_CONFIG_GLOBAL", home+"/.gitconfig")
		same(t, s.Sh("git init -q"+author), "sandhub <sandhub@localhost>\n")
		same(t, s.Sh("git config --global user.name Global"+author), "Global <sandhub@localhost>\n")

		s = inNew(h, O{"dir": dir})
		same(t, s.Sh("git init -q; git config a.secret"+author), "Dir Owner <owner@example.invalid>\n")
		s.Call("tree_create", O{"name": "trial"})
		same(t, s.Sh("true"+author, O{"tree": "trial"}), "Dir Owner <owner@example.invalid>\n")
		same(t, s.Sh("git config user.email own@example.invalid"+author), "Dir Owner <own@example.invalid>\n")
	})
}
