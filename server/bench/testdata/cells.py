"""Prints the times of a cell, in nanoseconds, through the library and through a bare WebSocket in turn."""

import asyncio
import json
import os
import time

import websockets.asyncio.client
import websockets.sync.client
from sandhub import AsyncHub, Hub

ADDRESS = f"ws{os.environ['SANDHUB_URL'][4:]}/v1/ws?token={os.environ['SANDHUB_TOKEN']}"
CALL = {"id": 1, "tool": "kernel_run", "arguments": {"code": "1+1"}}


async def main():
    blocking_box = Hub().workspace()
    box = await AsyncHub().workspace()
    with websockets.sync.client.connect(ADDRESS, compression=None) as blocking_socket:
        socket = await websockets.asyncio.client.connect(ADDRESS, compression=None)

        async def blocking_library():
            return blocking_box.run("1+1").value

        async def blocking_bare():
            blocking_socket.send(json.dumps(CALL))
            return json.loads(blocking_socket.recv())["result"]["value"]

        async def library():
            return (await box.run("1+1")).value

        async def bare():
            await socket.send(json.dumps(CALL))
            return json.loads(await socket.recv())["result"]["value"]

        times = {contender: [] for contender in (blocking_library, blocking_bare, library, bare)}
        for _ in range(30):
            for contender, taken in times.items():
                for _ in range(100):
                    began = time.perf_counter_ns()
                    assert await contender() == "2"
                    taken.append(time.perf_counter_ns() - began)
    print(json.dumps([taken[100:] for taken in times.values()]))


asyncio.run(main())
