import io
import itertools
import os
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import sandhub
from harness import HOLD_LOCK, LocalHub, WithHub, eventually
from sandhub import Hub, _archive, _protocol, wire


class Blocking(WithHub):
    def setUp(self):
        self.hub = Hub(data_dir=self.local.data_dir)
        self.addCleanup(self.hub.close)
        self.box = self.hub.create_workspace()

    def through(self, relay, **options):
        hub = Hub(relay.url, self.local.token, **options)
        self.addCleanup(hub.close)
        return hub.workspace(self.box.id)

    def test_a_label_needs_a_value(self):
        with self.assertRaisesRegex(sandhub.InvalidError, "no value"):
            list(self.hub.workspaces(labels={"user": None}))

    def test_an_exit_cancels_a_stream_that_is_half_read(self):
        script = "import sys, sandhub; lines = iter(sandhub.Hub(*sys.argv[1:3]).workspace(sys.argv[3]).exec_stream(sys.argv[4])); next(lines)"
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        ended = subprocess.run(
            [sys.executable, "-c", script, self.local.url, self.local.token, self.box.id, HOLD_LOCK], env=environment, capture_output=True, check=False
        )
        self.assertEqual((ended.returncode, ended.stderr), (0, b""))
        self.assertTrue(self.box.exec("flock lock true").success)

    def test_a_block_deletes_only_what_it_created(self):
        with self.hub.create_workspace(name="mine", labels={"test": "block"}, from_=self.box.id) as made:
            with self.hub.workspace("mine") as found, made.tree("main"):
                self.assertEqual(found.info.labels, {"test": "block"})
            self.assertEqual([each.id for each in self.hub.workspaces(labels={"test": "block"})], [made.id])
        self.assertRaises(sandhub.NotFoundError, made.exec, "true")
        self.assertRaises(sandhub.NotFoundError, made.files.exists, "a")
        self.assertRaises(sandhub.InvalidError, self.hub.workspace, "")

    def test_pages_are_followed(self):
        made = [self.hub.create_workspace(labels={"test": "pages"}).id for _ in range(5)]
        with mock.patch("sandhub._sync.hub._PAGE", 2):
            self.assertEqual([each.id for each in self.hub.workspaces(labels={"test": "pages"})], made)

    def test_the_local_token_goes_to_no_other_address(self):
        self.assertRaises(sandhub.UnauthorizedError, Hub, self.relay().url, data_dir=self.local.data_dir)
        self.assertRaises(sandhub.UnauthorizedError, Hub(self.local.url, "wrong").workspace)
        killed = LocalHub()
        self.addCleanup(killed.remove)
        killed.process.kill()
        killed.process.wait()
        self.assertRaisesRegex(sandhub.UnreachableError, "no hub is running", Hub, data_dir=killed.data_dir)
        self.assertRaises(sandhub.UnreachableError, Hub(killed.url, "token").workspace)

    def test_commands(self):
        seen = []
        ran = self.box.exec("echo out; echo err >&2; exit 3", on_stdout=seen.append)
        self.assertEqual((ran.exit_code, ran.success, ran.stdout, ran.stderr, seen), (3, False, "out\n", "err\n", ["out\n"]))
        self.assertEqual(len(self.box.exec("yes | head -c 3000000", max_bytes=4_000_000).stdout), 3_000_000)
        cut = self.box.exec(("seq", "1000"), max_bytes=100).cut["stdout"]
        self.assertLess(cut.from_, cut.to)
        self.assertIsInstance(self.box.tools.exec("sleep 1000", answer_after_ms=3000), wire.Unfinished)
        self.assertRaisesRegex(sandhub.InvalidError, "timeout_ms", self.box.exec, "true", timeout=1)
        self.assertRaisesRegex(sandhub.InvalidError, "start", self.box.exec, "true", detach=True)
        self.assertRaises(sandhub.LimitError, self.box.exec, "true", stdin="x" * (16 << 20))

    def test_a_slow_reader_loses_nothing(self):
        stream = self.box.exec_stream("head -c 60000000 /dev/zero | tr '\\0' x; touch done")
        events = iter(stream)
        first = next(events)
        self.assertFalse(self.box.files.exists("done"))
        self.assertEqual(sum(len(each.data) for each in itertools.chain([first], events)), 60_000_000)
        self.assertTrue(stream.result.success)

    def test_cells(self):
        shown = []
        cell = self.box.run("display(1); print(input('?')); 1 / 0", on_display=shown.append, on_input=lambda request: request.prompt * 2)
        self.assertEqual((cell.stdout, cell.error.name, cell.outputs), ("??\n", "ZeroDivisionError", shown))
        self.assertEqual([type(each) for each in self.box.run_stream("display(1)")], [wire.Display])
        self.box.run("x = 1")
        snapshot = self.box.snapshot()
        self.box.run("x = 2")
        self.box.restore(snapshot)
        self.assertEqual((self.box.run("x").value, self.hub.create_workspace(snapshot=snapshot.id).run("x").value), ("1", "1"))

    def test_processes(self):
        process = self.box.start("echo ready; cat; exit 4")
        process.wait_for(pattern="^ready$")
        self.assertRaisesRegex(sandhub.NotReadyError, "still running", process.wait, timeout_ms=1)
        for _ in process.output():
            break
        process.write(b"bytes\n")
        process.close_stdin()
        waited = process.wait()
        self.assertEqual((waited.exit_code, waited.output.stdout), (4, "ready\nbytes\n"))
        self.assertRaisesRegex(sandhub.NotReadyError, "exit code 4", process.wait_for, pattern="never")
        flood = self.box.start("head -c 9000000 /dev/zero")
        flood.wait()
        self.assertIn("bytes cut", next(iter(flood.output(since=0))).data)

    def test_each_way_to_cancel_kills_the_job(self):
        def leave_the_loop():
            for _ in self.box.exec_stream(HOLD_LOCK):
                break

        def interrupt():
            self.assertRaises(KeyboardInterrupt, self.box.exec, HOLD_LOCK, on_stdout=lambda _: signal.raise_signal(signal.SIGINT))

        def cut_and_leave():
            relay = self.relay()
            with self.through(relay).exec_stream(HOLD_LOCK) as stream:
                events = iter(stream)
                next(events)
                relay.cut()

        def close_the_hub():
            seen = []
            with ThreadPoolExecutor() as threads:
                with Hub(data_dir=self.local.data_dir) as hub:
                    running = threads.submit(hub.workspace(self.box.id).exec, HOLD_LOCK, on_stdout=seen.append)
                    eventually(lambda: seen)
                self.assertRaises(sandhub.CancelledError, running.result)

        for cancel in (leave_the_loop, interrupt, cut_and_leave, close_the_hub):
            cancel()
            self.assertTrue(self.box.exec("flock lock true").success, cancel)

    def test_a_silent_connection_is_replaced_and_a_lost_one_reported(self):
        relay = self.relay()
        box = self.through(relay)
        with mock.patch.object(_protocol, "SILENCE_SECONDS", 0.2):
            relay.silence()
            self.assertEqual(box.exec("echo once >>runs; sleep 1; cat runs").stdout, "once\n")
        impatient = self.through(relay, patience=0)
        relay.close()
        self.assertRaises(sandhub.UnreachableError, impatient.refresh)

    def test_a_forked_child_has_its_own_connection(self):
        pid = os.fork()
        if pid == 0:
            os._exit(self.box.exec("exit 7").exit_code)
        self.assertEqual((os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), self.box.exec("exit 8").exit_code), (7, 8))

    def test_feeds_miss_nothing_and_report_a_break(self):
        relay = self.relay()
        with self.through(relay).files.watch() as changes, self.hub.events(["workspace"]) as activities:
            self.box.files.mkdir("new")
            changes = iter(changes)
            self.assertEqual(next(changes), wire.Change("new", "create"))
            relay.cut()
            self.assertIn("overflow", (each.op for each in changes))
            self.assertIn((self.box.id, "started"), ((each.workspace, each.state) for each in activities))

    def test_files(self):
        files = self.box.files
        files.write("dir/a b%?#.txt", "é\r\n", mode=0o600)
        files.write("/tmp/bytes" if self.box.info.sandbox == "bwrap" else "~/bytes", io.BytesIO(b"\xff"), anywhere=True)
        self.assertEqual((files.read("dir/a b%?#.txt"), files.stat("dir/a b%?#.txt").mode), ("é\r\n", "600"))
        files.move("dir", "moved")
        self.assertEqual([each.path for each in files.list(depth=None)], ["moved", "moved/a b%?#.txt"])
        self.assertRaises(sandhub.NotFoundError, files.read, "missing")
        self.assertRaises(sandhub.OutsideWorkspaceError, files.write, "../out", b"x" * 3_000_000)
        self.assertRaises(FileNotFoundError, files.upload, "missing")

    def test_a_directory_comes_back_as_it_was(self):
        local = self.directory()
        script = "mkdir -p src/.git src/empty src/$(seq -s _ 60); cd src; seq 900000 >é; : >run; chmod 700 run; ln -s /nowhere link"
        subprocess.run(script, shell=True, cwd=local, check=True)
        self.box.files.upload(local / "src")
        self.box.exec("ln src/run src/hard")
        (local / "src/hard").touch()
        for _ in range(2):
            self.box.files.download("src", local / "deep/back")
        subprocess.run("diff -r --no-dereference src deep/back && test -x deep/back/run", shell=True, cwd=local, check=True)
        self.box.files.upload(local / "src/run", "one")
        self.box.files.download("one", local / "one")
        self.assertTrue(os.access(local / "one", os.X_OK))

        relay = self.relay()
        broken = self.through(relay).files
        relay.left = 3_000_000
        for remote in ("src", "src/é"):
            self.assertRaises(sandhub.UnreachableError, broken.download, remote, local / "deep/partial")
        self.assertEqual(os.listdir(local / "deep"), ["back"])

    def test_an_archive_writes_nothing_outside(self):
        local = self.directory()
        (local / "outside").mkdir()
        (local / "into").mkdir()
        (local / "into/old").symlink_to("../outside")
        file, link, hard, folder = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.DIRTYPE
        for entries in (
            [("../../outside/a", file, "")],
            [(f"{local}/outside/a", file, "")],
            [("a", link, f"{local}/outside"), ("a/b", file, "")],
            [("a", link, f"{local}/outside/a"), ("a", file, "")],
            [("a", hard, "../old")],
            [("first", file, ""), ("old", folder, ""), ("old/a", file, "")],
        ):
            archive = b""
            for name, kind, target in entries:
                header = tarfile.TarInfo(name)
                header.type, header.linkname = kind, target
                archive += header.tobuf()
            self.assertRaises((sandhub.SandhubError, FileExistsError), _archive.unpack, io.BytesIO(archive + bytes(1024)), local / "into")
            self.assertEqual((os.listdir(local / "outside"), os.listdir(local / "into")), ([], ["old"]))

    def test_a_models_calls(self):
        self.box.tools.skill_save("greet", "Greets.", 'echo "hi $who"', params={"who": "a name"})
        self.assertEqual(self.box.model_tools("openai")[-1]["function"]["parameters"]["required"], ["who"])

        def answer(name, arguments):
            return self.box.run_tool_call({"type": "function_call", "call_id": "1", "name": name, "arguments": arguments})["output"]

        self.assertIn("hi you", answer("greet", '{"who": "you"}'))
        self.assertIn("one JSON object", answer("exec", '{"cmd": "tru'))
        self.assertIn("one workspace", answer("exec", '{"cmd": "true", "workspace": "default"}'))
        self.assertIn("unknown_tool", answer("workspace_delete", '{"workspace": "default"}'))
        self.box.files.write("dot.gif", bytes.fromhex("47494638396101000100800000ffffff0000002c00000000010001000002024401003b"))
        reply = self.box.run_tool_call({"type": "tool_use", "id": "2", "name": "read", "input": {"paths": ["dot.gif"]}})
        self.assertEqual([block["type"] for block in reply["content"]], ["text", "image"])
