/** Loading the policy component, and making instances of it. */
import core from "./component/core.js";
import { instantiate } from "./component/policy.js";
import { node } from "./platform.js";
let compiled;
/** Makes an instance with no engine in it. Call `resolve` and `start` before anything else. */
export function instantiatePolicy() {
    compiled ??= new WebAssembly.Module(fromBase64(core));
    const module = compiled;
    return instantiate(() => module, {}).policy;
}
/** Makes an instance and starts its engine. The seed is 128 bits, by default from the system. */
export function startPolicy(settings, seed = randomSeed()) {
    const policy = instantiatePolicy();
    policy.start(settings, BigInt.asUintN(64, seed >> 64n), BigInt.asUintN(64, seed), false);
    return policy;
}
function randomSeed() {
    const halves = crypto.getRandomValues(new BigUint64Array(2));
    return halves.reduce((seed, half) => (seed << 64n) | half);
}
function fromBase64(text) {
    return node
        ? Buffer.from(text, "base64")
        : Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0));
}
