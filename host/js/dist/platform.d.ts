/** Node's `process`, on the runtimes that have one. A bundler's stand-in does not count. */
export declare const node: NodeJS.Process | undefined;
/** Whether `fetch` is a browser's, which hides redirects and the causes of errors. */
export declare const isBrowser: boolean;
