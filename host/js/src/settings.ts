/** Gathering the options, variables and files from which the policy works out the settings. */

import type { Content, FileRequest, Settings, Sources, Unresolved, Value } from "./component.js";
import { SettingsError } from "./errors.js";
import type { Options } from "./options.js";
import { node } from "./platform.js";
import { discardScratch, scratchPolicy } from "./scratch.js";
import { isStore } from "./store/store.js";

/**
 * Reads the settings that these options, the environment and the config files come to.
 *
 * @throws {SettingsError} If one of them is wrong.
 */
export function resolveSettings(options: Options = {}): Settings {
  const policy = scratchPolicy();
  const { provider, account, config, store, retry = {}, env = node?.env ?? {} } = options;
  if (typeof retry !== "object" || retry === null) {
    throw new SettingsError("the retry option must be an object, such as { attempts: 3 }");
  }
  const variables = policy.variables().map((name): [string, string?] => [name, env[name]]);
  const sources: Sources = {
    ...configSource(config),
    provider: provider === undefined ? undefined : String(provider),
    account: account === undefined ? undefined : String(account),
    store: storeName(store),
    variables: variables.filter((pair): pair is [string, string] => pair[1] !== undefined),
    options: Object.entries(retry)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [key, toValue(value)]),
    files: [],
  };
  for (;;) {
    try {
      return policy.resolve(sources);
    } catch (error) {
      const { payload } = error as { payload?: Unresolved };
      if (!payload) {
        discardScratch();
        throw error;
      }
      if (payload.tag === "invalid") throw new SettingsError(payload.val);
      if (payload.tag === "need-file") sources.files.push([payload.val.path, read(payload.val)]);
      else sources.variables.push([payload.val, String(env[payload.val] ?? "")]);
    }
  }
}

function storeName(store: Options["store"]): string | undefined {
  if (store === undefined || store === null) return undefined;
  if (typeof store === "string") return store;
  if (store instanceof URL) return toPath(store);
  if (isStore(store)) return "custom";
  throw new SettingsError("the store option must be a path, or an object with swap, put and read");
}

function toPath(url: URL): string {
  return node?.getBuiltinModule("node:url").fileURLToPath(url) ?? url.href;
}

function configSource(config: Options["config"]): Pick<Sources, "configPath" | "configText"> {
  if (config === undefined || config === null) return {};
  if (config instanceof URL) return { configPath: toPath(config) };
  if (typeof config !== "string") return { configText: JSON.stringify(config) };
  return config.trimStart().startsWith("{") ? { configText: config } : { configPath: config };
}

function toValue(value: unknown): Value {
  if (typeof value === "number") return { tag: "number", val: value };
  if (typeof value === "string") return { tag: "text", val: value };
  return { tag: value === null ? "null" : "other" };
}

function read({ path, maxBytes }: FileRequest): Content {
  if (!node) return { tag: "unreadable", val: "there are no files here; pass an object" };
  // A static import of these would keep the package out of browsers.
  const fs = node.getBuiltinModule("node:fs");
  const { dirname, resolve } = node.getBuiltinModule("node:path");
  // A pipe, such as the shell's `<(…)`, has no real path.
  const real = (name: string): string => {
    try {
      return fs.realpathSync.native(name);
    } catch {
      return resolve(name);
    }
  };

  let file: number | undefined;
  try {
    file = fs.openSync(path, "r");
    const bytes = new Uint8Array(maxBytes + 1);
    let size = 0;
    for (let count = -1; count !== 0; size += count) {
      count = fs.readSync(file, bytes, size, bytes.length - size, null);
    }
    if (size > maxBytes) return { tag: "too-large" };
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
    const text = decoder.decode(bytes.subarray(0, size));
    return { tag: "found", val: { text, realPath: real(path), realFolder: real(dirname(path)) } };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return { tag: "missing" };
    return { tag: "unreadable", val: message };
  } finally {
    if (file !== undefined) fs.closeSync(file);
  }
}
