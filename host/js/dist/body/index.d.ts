/** Holding whatever `fetch` takes as a body, so that it can be shown, edited and sent again. */
import type { Body } from "./body.js";
export type { Body };
/** Holds `content` as it is now, and adds to `headers` those that `fetch` would derive from it. */
export declare function toBody(content: unknown, headers: Record<string, string>): Body;
