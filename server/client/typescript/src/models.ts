// Tools, calls and answers in the forms of OpenAI's and Anthropic's APIs.
import { InvalidError } from "./errors.js";
import type * as wire from "./wire.js";

type Schema = Record<string, unknown> & { type: "object" };
type Named = Pick<wire.ModelTool, "name" | "description">;

export interface ToolFor {
  /** Chat Completions, which many other providers also serve. */
  openai: { type: "function"; function: Named & { parameters: Schema } };
  "openai-responses": Named & { type: "function"; parameters: Schema; strict: false };
  anthropic: Named & { input_schema: Schema };
}

export type Api = keyof ToolFor;

interface AnthropicCall {
  type: "tool_use";
  id: string;
  name: string;
  input: unknown;
}

interface ResponsesCall {
  type: "function_call";
  call_id: string;
  name: string;
  arguments: string;
}

interface ChatCall {
  type?: "function" | "custom";
  id: string;
  function?: { name: string; arguments: string };
}

export type ToolCall = AnthropicCall | ResponsesCall | ChatCall;

type AnthropicBlock =
  | { type: "text"; text: string }
  | { type: "image"; source: { type: "base64"; media_type: "image/png" | "image/jpeg"; data: string } };
type ResponsesPart = { type: "input_text"; text: string } | { type: "input_image"; image_url: string };

export type ReplyTo<Call extends ToolCall> = Call extends AnthropicCall
  ? { type: "tool_result"; tool_use_id: string; content: AnthropicBlock[]; is_error: boolean }
  : Call extends ResponsesCall
    ? { type: "function_call_output"; call_id: string; output: string | ResponsesPart[] }
    : { role: "tool"; tool_call_id: string; content: string };

export function describe<A extends Api>({ name, description, input_schema }: wire.ModelTool, api: A): ToolFor[A] {
  const parameters = input_schema as Schema;
  const forms: ToolFor = {
    anthropic: { name, description, input_schema: parameters },
    openai: { type: "function", function: { name, description, parameters } },
    "openai-responses": { type: "function", name, description, parameters, strict: false }, // strict allows no optional argument
  };
  if (!Object.hasOwn(forms, api)) throw new InvalidError(`api is ${api}; use "openai", "openai-responses" or "anthropic"`);
  return forms[api];
}

export function parse(call: ToolCall): wire.ModelCall {
  if (call.type === "tool_use") return { name: call.name, arguments: JSON.stringify(call.input) };
  const called = call.type === "function_call" ? call : call.function;
  if (called) return { name: called.name, arguments: called.arguments };
  throw new InvalidError(
    "this is no call of a tool; give a tool_use block, a function_call item, or one of a message's tool_calls",
  );
}

export function reply<Call extends ToolCall>(call: Call, answer: wire.ModelAnswer): ReplyTo<Call>;
export function reply(call: ToolCall, { text, images = [], is_error }: wire.ModelAnswer): object {
  if (call.type === "tool_use") {
    const pictures = images.map((image) => ({ type: "image", source: { type: "base64", ...image } }));
    return { type: "tool_result", tool_use_id: call.id, content: [{ type: "text", text }, ...pictures], is_error };
  }
  if (call.type === "function_call") {
    const pictures = images.map(({ media_type, data }) => ({
      type: "input_image",
      image_url: `data:${media_type};base64,${data}`,
    }));
    const output = pictures.length > 0 ? [{ type: "input_text", text }, ...pictures] : text;
    return { type: "function_call_output", call_id: call.call_id, output };
  }
  const note = images.length > 0 ? "\n[the images cannot be shown, since this API takes only text from a tool]" : "";
  return { role: "tool", tool_call_id: call.id, content: text + note };
}
