"""This library's side of TestAHundredCutsLoseAndRepeatNothing. With the argument async, it uses asyncio."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

from sandhub import AsyncHub, Hub

printed = {"stdout": "", "stderr": ""}


def blocking():
    with Hub() as hub, ThreadPoolExecutor() as threads:
        box = hub.workspace()
        process = box.process("p1")

        def attach():
            for output in process.output():
                printed[output.stream] += output.data

        attached = threads.submit(attach)
        print(flush=True)
        for line in sys.stdin:
            process.write(line)
            box.exec("tee -a calls", stdin=line, on_stdout=lambda text: print(text, end="", flush=True))
        process.close_stdin()
        attached.result()


async def concurrent():
    async with AsyncHub() as hub:
        box = await hub.workspace()
        process = box.process("p1")

        async def attach():
            async for output in process.output():
                printed[output.stream] += output.data

        attached = asyncio.create_task(attach())
        print(flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            await process.write(line)
            await box.exec("tee -a calls", stdin=line, on_stdout=lambda text: print(text, end="", flush=True))
        await process.close_stdin()
        await attached


if sys.argv[1:] == ["async"]:
    asyncio.run(concurrent())
else:
    blocking()
print(json.dumps(printed))
