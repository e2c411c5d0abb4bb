// The OpenAI and Anthropic SDKs, and replies in each one's dialect.

import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { anthropicOptions, openaiOptions } from "reprise-retry/presets";
import { TOKEN } from "./fakes.js";
import { serve } from "./local.js";

const data = (value) => `data: ${JSON.stringify(value)}\n\n`;
const named = (value) => `event: ${value.type}\n${data(value)}`;
const choice = (delta, finish_reason = null) =>
  data({ choices: [{ index: 0, delta, finish_reason }] });

const OPENAI_ERROR = { error: { type: "server_error", code: 500, message: "Overloaded" } };
const ANTHROPIC_ERROR = {
  type: "error",
  error: { type: "overloaded_error", message: "Overloaded" },
};

/** What the tests need to know of each SDK. */
export const SDKS = {
  OpenAI: {
    preset: openaiOptions,
    connect: (url, options) =>
      new OpenAI({ apiKey: TOKEN, baseURL: `${url}/v1`, ...options }).chat.completions,
    whole: (content) => ({ choices: [{ message: { content }, finish_reason: "stop" }] }),
    errorJson: OPENAI_ERROR,
    opening: choice({ role: "assistant", content: "" }),
    ping: ": ping\n\n",
    content: (content) => choice({ content }),
    ending: `${choice({}, "stop")}data: [DONE]\n\n`,
    error: data(OPENAI_ERROR),
    textOf: ({ choices: [first] }) => (first.delta ?? first.message).content ?? "",
  },
  Anthropic: {
    preset: anthropicOptions,
    connect: (url, options) => new Anthropic({ apiKey: TOKEN, baseURL: url, ...options }).messages,
    whole: (text) => ({ type: "message", content: [{ type: "text", text }] }),
    errorJson: ANTHROPIC_ERROR,
    opening: named({ type: "message_start", message: { id: "msg_1", content: [] } }),
    ping: named({ type: "ping" }),
    content: (text) =>
      named({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } }),
    ending:
      named({ type: "message_delta", delta: { stop_reason: "end_turn" } }) +
      named({ type: "message_stop" }),
    error: named(ANTHROPIC_ERROR),
    textOf: (event) => event.delta?.text ?? event.content?.[0].text ?? "",
  },
};

/** The parameters of a call to either SDK. */
export const prompt = (model, more) => ({
  model,
  max_tokens: 16,
  messages: [{ role: "user", content: "hi" }],
  ...more,
});

/** A scripted reply that streams these texts, and then has `fault`, if any. */
export const streaming = (texts, fault) => ({
  status: 200,
  headers: { "content-type": "text/event-stream" },
  chunks: texts.map((body) => ({ afterMs: 10, body })),
  fault,
});

/** The text of a stream, and the error that it ended with, if any. */
export async function readAll(sdk, creating) {
  const read = { text: "" };
  try {
    for await (const event of await creating) read.text += sdk.textOf(event);
  } catch (error) {
    read.error = error;
  }
  return read;
}

/** A provider that `answer` speaks for. It keeps each request, and whether it was left unanswered. */
export async function provider(t, answer) {
  const seen = [];
  const url = await serve(t, async (request, response) => {
    const entry = { headers: request.headers, url: request.url, isCancelled: false };
    seen.push(entry);
    response.on("close", () => {
      entry.isCancelled = !response.writableFinished;
    });
    entry.body = await json(request).catch(() => ({}));
    const reply = await answer(entry, seen.length);
    if (!reply) return;
    const type = reply.events ? "text/event-stream" : "application/json";
    await sleep(reply.delayMs ?? 0);
    response.writeHead(reply.status ?? 200, { "content-type": type, ...reply.headers });
    response.write(reply.events?.join("") ?? JSON.stringify(reply.json ?? {}));
    if (!reply.stalls) response.end();
  });
  return { url, seen };
}
