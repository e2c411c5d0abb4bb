/** Loading the policy component, and making instances of it. */

import core from "./component/core.js";
import type * as Wit from "./component/interfaces/reprise-retry-policy.js";
import { instantiate } from "./component/policy.js";
import { node, runtime } from "./platform.js";

export type * from "./component/interfaces/reprise-retry-policy.js";

/** One instance of the component: the functions of the WIT interface, in camel case. */
export type Policy = typeof Wit;

// workerd compiles WebAssembly only while a worker is starting.
let compiled = runtime === "workerd" ? compile() : undefined;

/** Makes an instance with no engine in it. Call `resolve` and `start` before anything else. */
export function instantiatePolicy(): Policy {
  compiled ??= compile();
  const module = compiled;
  return instantiate(() => module, {}).policy;
}

/** Makes an instance and starts its engine. The seed is 128 bits, by default from the system. */
export function startPolicy(settings: Wit.Settings, seed: bigint = randomSeed()): Policy {
  const policy = instantiatePolicy();
  policy.start(settings, BigInt.asUintN(64, seed >> 64n), BigInt.asUintN(64, seed));
  return policy;
}

function compile(): WebAssembly.Module {
  return new WebAssembly.Module(fromBase64(core));
}

function randomSeed(): bigint {
  const halves = crypto.getRandomValues(new BigUint64Array(2));
  return halves.reduce((seed, half) => (seed << 64n) | half);
}

function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  return node
    ? Buffer.from(text, "base64")
    : Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0));
}
