/** Deriving keys from a Telegram update, so that a redelivered one repeats none of its replies. */

import type { AsyncLocalStorage } from "node:async_hooks";
import { node } from "../platform.js";

/** As much of a grammY or Telegraf context as is used. */
export interface UpdateContext {
  update: { update_id: number };
}

/** One run of the handlers for an update. */
interface Run {
  updateId: number;
  /** How many calls of each kind it has made. Gone once the handlers have returned. */
  counts: Map<string, number> | undefined;
}

let runs: AsyncLocalStorage<Run> | undefined;

/**
 * Middleware for grammY, to go before every handler: `bot.use(keyByUpdate())`.
 *
 * Each call that the handlers make through `grammyOptions` gets a `reprise-key` from the update's
 * id, the method, the chat, and how many such calls came before it.
 */
export function keyByUpdate(): (
  context: UpdateContext,
  next: () => Promise<void>,
) => Promise<void> {
  const hooks = node?.getBuiltinModule("node:async_hooks");
  if (!hooks) throw new Error("keyByUpdate needs node:async_hooks, which this runtime lacks");
  runs ??= new hooks.AsyncLocalStorage();
  const storage = runs;
  return async ({ update }, next) => {
    const run: Run = { updateId: update.update_id, counts: new Map() };
    try {
      await storage.run(run, next);
    } finally {
      // A timer or a queue that a handler started goes on to do work that is not this update's.
      run.counts = undefined;
    }
  };
}

/** Whether this code runs for an update whose calls get keys. */
export function isInUpdate(): boolean {
  return runs?.getStore()?.counts !== undefined;
}

/** The key for a call to the Bot API, if it is made for an update and is not a read. */
export function nextKey(url: string, body: unknown): string | undefined {
  const { updateId, counts } = runs?.getStore() ?? {};
  if (!counts) return undefined;
  const method = new URL(url).pathname.split("/").at(-1) ?? "";
  if (method.startsWith("get")) return undefined;
  // An upload is a stream, and so is counted with those to every other chat.
  const json = typeof body === "string" ? body : "{}";
  // A second run may edit its way to another text, which must not be taken for the first's.
  const subject = method.startsWith("edit") ? digest(json) : JSON.parse(json).chat_id;
  const kind = `${method}:${encodeURIComponent(String(subject ?? "").slice(0, 40))}`;
  const count = (counts.get(kind) ?? 0) + 1;
  counts.set(kind, count);
  return `update:${updateId}:${kind}:${count}`;
}

function digest(text: string): string {
  return process.getBuiltinModule("node:crypto").createHash("sha256").update(text).digest("hex");
}
