/** Node's `process`, on the runtimes that have one. A bundler's stand-in does not count. */
export declare const node: NodeJS.Process | undefined;
/** Whose `fetch` and event loop these are. A browser's hides redirects and the causes of errors. */
export declare const runtime: "node" | "bun" | "deno" | "workerd" | "browser";
/** Calls `then` in a later turn of the event loop. */
export declare const later: (then: () => void) => void;
