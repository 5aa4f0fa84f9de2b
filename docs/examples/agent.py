"""An agent on Anthropic's API. Run it as: python agent.py MODEL TASK"""

import sys

from anthropic import Anthropic
from anthropic.types import MessageParam
from sandhub import Hub

model, task = sys.argv[1:]
messages: list[MessageParam] = [{"role": "user", "content": task}]
with Anthropic() as provider, Hub() as hub, hub.create_workspace() as box:
    while True:
        reply = provider.messages.create(model=model, max_tokens=4096, messages=messages, tools=box.model_tools("anthropic"))
        results = [box.run_tool_call(block) for block in reply.content if block.type == "tool_use"]
        if not results:
            break
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
print(*(block.text for block in reply.content if block.type == "text"))
