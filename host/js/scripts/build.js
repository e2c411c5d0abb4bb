// Builds the package from the policy component and `src`, into the folder given as the argument.
//
// jco is held at 1.11. Current releases wrap each call in bookkeeping for async components, which
// this one is not, and that doubles the cost of a call and multiplies that of an instance.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [output] = process.argv.slice(2);
const generated = "host/js/src/component";

const run = (tool, ...args) =>
  execFileSync(`node_modules/.bin/${tool}`, args, { stdio: "inherit" });

rmSync(generated, { recursive: true, force: true });
const jco = ["--name=policy", "--instantiation=sync", "--quiet", `--out-dir=${generated}`];
run("jco", "transpile", "guest/dist/policy.wasm", "--no-typescript", "--no-wasi-shim", ...jco);
// The component has no comments, so its types come from the WIT, which has.
run("jco", "types", "wit/policy.wit", ...jco);

// jco's encoder makes a buffer for each string, only to copy it into the component's memory.
const ENCODE = `function utf8Encode(text, realloc, memory) {
  if (typeof text !== "string") throw new TypeError("expected a string");
  utf8EncodedLen = 0;
  let [pointer, size] = [1, 0];
  for (let rest = text; rest; ) {
    // ASCII fits at the first try, and anything else at the second.
    const room = size === 0 ? rest.length : rest.length * 3;
    pointer = realloc(size && pointer, size, 1, utf8EncodedLen + room) >>> 0;
    size = utf8EncodedLen + room;
    const target = new Uint8Array(memory.buffer, pointer + utf8EncodedLen, room);
    const { read, written } = utf8Encoder.encodeInto(rest, target);
    utf8EncodedLen += written;
    rest = rest.slice(read);
  }
  return size === utf8EncodedLen ? pointer : realloc(pointer, size, 1, utf8EncodedLen);
}`;
const bindings = join(generated, "policy.js");
const source = readFileSync(bindings, "utf8");
const faster = source.replace(/function utf8Encode\(.*?return ptr;\s*\}/s, ENCODE);
assert.notEqual(faster, source, "jco's string encoder was not found");
writeFileSync(bindings, faster);

// As a module, the code loads without waiting in Node, in a browser and through any bundler.
const core = join(generated, "policy.core.wasm");
writeFileSync(join(generated, "core.js"), `export default "${readFileSync(core, "base64")}";\n`);
writeFileSync(join(generated, "core.d.ts"), "declare const core: string;\nexport default core;\n");
rmSync(core);

rmSync(output, { recursive: true, force: true });
cpSync(generated, join(output, "component"), {
  recursive: true,
  filter: (path) => !path.endsWith(".js"),
});
run("tsc", "--project", "host/js", "--emitDeclarationOnly", "--outDir", output);
// Node takes longer to load a module for each source file than to start the policy.
const entries = ["index", "presets", "policy", "testing"].map((name) => `host/js/src/${name}.ts`);
const bundle = ["--bundle", "--splitting", "--format=esm", "--chunk-names=shared/[hash]"];
run(
  "esbuild",
  ...entries,
  ...bundle,
  "--target=es2022",
  "--log-level=warning",
  `--outdir=${output}`,
);
