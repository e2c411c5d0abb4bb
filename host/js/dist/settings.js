/** Gathering the options, variables and files from which the policy works out the settings. */
import { instantiatePolicy, } from "./component.js";
import { SettingsError } from "./errors.js";
import { node } from "./platform.js";
/**
 * Reads the settings that these options, the environment and the config files come to.
 *
 * @throws {SettingsError} If one of them is wrong.
 */
export function resolveSettings(options = {}) {
    // An instance's memory never shrinks, so a large config gets one that is thrown away.
    const policy = instantiatePolicy();
    const { provider, config, retry = {}, env = node?.env ?? {} } = options;
    if (typeof retry !== "object" || retry === null) {
        throw new SettingsError("the retry option must be an object, such as { attempts: 3 }");
    }
    const variables = policy.variables().map((name) => [name, env[name]]);
    const sources = {
        ...configSource(config),
        provider: provider === undefined ? undefined : String(provider),
        variables: variables.filter((pair) => pair[1] !== undefined),
        options: Object.entries(retry)
            .filter(([, value]) => value !== undefined)
            .map(([key, value]) => [key, toValue(value)]),
        files: [],
    };
    for (;;) {
        try {
            return policy.resolve(sources);
        }
        catch (error) {
            const { payload } = error;
            if (!payload)
                throw error;
            if (payload.tag === "invalid")
                throw new SettingsError(payload.val);
            sources.files.push([payload.val.path, read(payload.val)]);
        }
    }
}
function configSource(config) {
    if (config === undefined || config === null)
        return {};
    if (config instanceof URL) {
        return { configPath: node?.getBuiltinModule("node:url").fileURLToPath(config) ?? config.href };
    }
    if (typeof config !== "string")
        return { configText: JSON.stringify(config) };
    return config.trimStart().startsWith("{") ? { configText: config } : { configPath: config };
}
function toValue(value) {
    if (typeof value === "number")
        return { tag: "number", val: value };
    if (typeof value === "string")
        return { tag: "text", val: value };
    return { tag: value === null ? "null" : "other" };
}
function read({ path, maxBytes }) {
    if (!node)
        return { tag: "unreadable", val: "there are no files here; pass an object" };
    // A static import of these would keep the package out of browsers.
    const fs = node.getBuiltinModule("node:fs");
    const { dirname, resolve } = node.getBuiltinModule("node:path");
    // A pipe, such as the shell's `<(…)`, has no real path.
    const real = (name) => {
        try {
            return fs.realpathSync.native(name);
        }
        catch {
            return resolve(name);
        }
    };
    let file;
    try {
        file = fs.openSync(path, "r");
        const bytes = new Uint8Array(maxBytes + 1);
        let size = 0;
        for (let count = -1; count !== 0; size += count) {
            count = fs.readSync(file, bytes, size, bytes.length - size, null);
        }
        if (size > maxBytes)
            return { tag: "too-large" };
        const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
        const text = decoder.decode(bytes.subarray(0, size));
        return { tag: "found", val: { text, realPath: real(path), realFolder: real(dirname(path)) } };
    }
    catch (error) {
        const { code, message } = error;
        if (code === "ENOENT" || code === "ENOTDIR")
            return { tag: "missing" };
        return { tag: "unreadable", val: message };
    }
    finally {
        if (file !== undefined)
            fs.closeSync(file);
    }
}
