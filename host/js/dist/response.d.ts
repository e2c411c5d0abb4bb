import type { Reply } from "./component.js";
/** What can differ between a response and its copy. */
export interface Changes {
    body?: BodyInit | null;
    headers?: Headers;
    status?: number;
    url?: string;
    redirected?: boolean;
}
/** A copy of a response, which takes over its body. Those from `fetch` cannot be changed. */
export declare function restyle(original: Response, changes: Changes): Response;
/** A response that the policy worded or kept, to a request for `url`. */
export declare function worded({ status, body }: Reply, headers: [string, string][], url: string): Response;
