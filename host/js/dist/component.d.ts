/** Loading the policy component, and making instances of it. */
import type * as Wit from "./component/interfaces/reprise-retry-policy.js";
export type * from "./component/interfaces/reprise-retry-policy.js";
/** One instance of the component: the functions of the WIT interface, in camel case. */
export type Policy = typeof Wit;
/** Makes an instance with no engine in it. Call `resolve` and `start` before anything else. */
export declare function instantiatePolicy(): Policy;
/** Makes an instance and starts its engine. The seed is 128 bits, by default from the system. */
export declare function startPolicy(settings: Wit.Settings, seed?: bigint): Policy;
