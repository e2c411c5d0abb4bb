/** Node's `process`, on the runtimes that have one. A bundler's stand-in does not count. */
export const node: NodeJS.Process | undefined = globalThis.process?.versions?.node
  ? globalThis.process
  : undefined;

/** Whose `fetch` and event loop these are. A browser's hides redirects and the causes of errors. */
export const runtime: "node" | "bun" | "deno" | "workerd" | "browser" = detect();

/** Node's own, since a test's fake timers would never let it run. */
const immediate = runtime === "workerd" ? undefined : node?.getBuiltinModule("node:timers");

/** Calls `then` in a later turn of the event loop. */
export const later: (then: () => void) => void =
  immediate?.setImmediate ?? ((then) => setTimeout(then));

function detect(): typeof runtime {
  if ("Deno" in globalThis) return "deno";
  if ("Bun" in globalThis) return "bun";
  if ("WebSocketPair" in globalThis) return "workerd";
  return node && Reflect.get(node, "type") !== "renderer" ? "node" : "browser";
}
