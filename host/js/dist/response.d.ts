/** What can differ between a response and its copy. */
export interface Changes {
    body?: ReadableStream<Uint8Array>;
    headers?: Headers;
    status?: number;
    url?: string;
    redirected?: boolean;
}
/** A copy of a response, which takes over its body. Those from `fetch` cannot be changed. */
export declare function restyle(original: Response, changes: Changes): Response;
