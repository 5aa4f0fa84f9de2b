"""A streaming agent loop. Needs the websockets package, SANDHUB_URL and SANDHUB_TOKEN."""

# websockets may not be installed, and hides its names from type checkers.
# mypy: disable-error-code="import-not-found, attr-defined"

import asyncio
import json
import os
from typing import Any
from urllib.parse import urlencode

import websockets

Message = dict[str, Any]


def decide(answers: list[Message]) -> Message | None:
    """Stands in for a model: gives the next call from the answers so far."""
    if not answers:
        script = "for n in 1 2 3; do echo $n; done | tee numbers"
        return {"tool": "exec", "arguments": {"cmd": script, "stream": True}}
    if len(answers) == 1 and answers[0].get("result", {}).get("success"):
        code = "print('sum', sum(map(int, open('numbers'))))"
        return {"tool": "kernel_run", "arguments": {"code": code, "stream": True}}
    return None


async def main() -> None:
    url = os.environ["SANDHUB_URL"].replace("http", "ws", 1)
    query = urlencode({"token": os.environ["SANDHUB_TOKEN"]})
    answers: list[Message] = []
    # The library refuses a message above 1 MiB by default, and the hub's reach 16 MiB.
    async with websockets.connect(f"{url}/v1/ws?{query}", max_size=16 << 20) as hub:
        while call := decide(answers):
            await hub.send(json.dumps({"id": len(answers), **call}))
            while "event" in (message := json.loads(await hub.recv())):
                if message["event"] == "output":
                    print(message["data"], end="", flush=True)
            if "error" in message:
                print("error:", message["error"]["message"])
            answers.append(message)


if __name__ == "__main__":
    asyncio.run(main())
