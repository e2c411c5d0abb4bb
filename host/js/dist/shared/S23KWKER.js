// host/js/src/platform.ts
var node = globalThis.process?.versions?.node ? globalThis.process : void 0;
var runtime = detect();
var immediate = runtime === "workerd" ? void 0 : node?.getBuiltinModule("node:timers");
var later = immediate?.setImmediate ?? ((then) => setTimeout(then));
function detect() {
  if ("Deno" in globalThis) return "deno";
  if ("Bun" in globalThis) return "bun";
  if ("WebSocketPair" in globalThis) return "workerd";
  return node && Reflect.get(node, "type") !== "renderer" ? "node" : "browser";
}

export {
  node,
  runtime,
  later
};
