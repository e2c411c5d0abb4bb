/** Node's `process`, on the runtimes that have one. A bundler's stand-in does not count. */
export const node: NodeJS.Process | undefined = globalThis.process?.versions?.node
  ? globalThis.process
  : undefined;

/** Whether `fetch` is a browser's, which hides redirects and the causes of errors. */
export const isBrowser: boolean = !node || Reflect.get(node, "type") === "renderer";
