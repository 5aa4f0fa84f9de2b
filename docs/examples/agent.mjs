// An agent on OpenAI's API. Run it as: node agent.mjs MODEL TASK
import OpenAI from "openai";
import { Hub } from "sandhub";

const [model, task] = process.argv.slice(2);
const provider = new OpenAI();
const hub = await Hub.connect();
const box = await hub.createWorkspace({ delete_after_ms: 3_600_000 });
const messages = [{ role: "user", content: task }];
while (messages.at(-1).role !== "assistant") {
  const reply = await provider.chat.completions.create({ model, messages, tools: await box.modelTools("openai") });
  const { message } = reply.choices[0];
  messages.push(message);
  for (const call of message.tool_calls ?? []) messages.push(await box.runToolCall(call));
}
console.log(messages.at(-1).content);
await hub.close();
