"""What differs under asyncio. The rest is one source, which test_blocking covers."""

import asyncio
import unittest
from unittest import mock

import sandhub
from harness import HOLD_LOCK, WithHub
from sandhub import AsyncHub, _protocol


class Asyncio(WithHub, unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.hub = AsyncHub(data_dir=self.local.data_dir)
        self.addAsyncCleanup(self.hub.close)
        self.box = await asyncio.create_task(self.hub.create_workspace())

    async def test_a_block_deletes_its_workspace(self):
        async with self.hub.create_workspace() as box:
            await box.files.write("n", "21")
            self.assertEqual((await box.run("int(open('n').read()) * 2")).value, "42")
        with self.assertRaises(sandhub.NotFoundError):
            await box.refresh()

    async def test_calls_run_at_once(self):
        waiting = [self.box.exec(f"touch {n}; until [ $(ls | wc -l) = 20 ]; do sleep 0.05; done; echo {n}") for n in range(20)]
        self.assertEqual([int(ran.stdout) for ran in await asyncio.gather(*waiting)], list(range(20)))

    async def test_cancelling_a_task_kills_its_job(self):
        held = asyncio.Queue()
        task = asyncio.create_task(self.box.exec(HOLD_LOCK, on_stdout=held.put))
        await held.get()
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        async for _ in self.box.exec_stream(HOLD_LOCK):
            break
        self.assertTrue((await self.box.exec("flock lock true")).success)

    async def test_a_job_is_killed_however_often_its_task_is_cancelled(self):
        held = asyncio.Queue()
        task = asyncio.create_task(self.box.exec(HOLD_LOCK, on_stdout=held.put))
        await held.get()
        while task.cancel():
            await asyncio.sleep(0)
        self.assertTrue((await self.box.exec("flock lock true")).success)

    async def test_a_silent_connection_is_replaced(self):
        relay = self.relay()
        async with AsyncHub(relay.url, self.local.token) as hub, hub.workspace(self.box.id) as box:
            with mock.patch.object(_protocol, "SILENCE_SECONDS", 0.2):
                relay.silence()
                self.assertEqual((await box.exec("echo once >>runs; sleep 1; cat runs")).stdout, "once\n")

    async def test_a_refusal_is_an_error_of_the_library(self):
        with self.assertRaises(sandhub.UnauthorizedError):
            await AsyncHub(self.local.url, "wrong").workspace()
