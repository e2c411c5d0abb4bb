/** Presets for the libraries that call models. */
import { type RetryFetch } from "../fetch.js";
import type { Options } from "../options.js";
import type { LibraryFetch } from "./http.js";
/** Options for the OpenAI and Anthropic SDKs. */
export interface SdkOptions {
    /** Makes the requests. */
    fetch: RetryFetch;
    /** None, unless `retry.mode` leaves retrying to the SDK. */
    maxRetries?: number;
    /** As good as none. */
    timeout: number;
}
/** Options for a library whose retries cannot be switched off, and so are given nothing to retry. */
export interface FetchOptions {
    /** Makes the requests. */
    fetch: LibraryFetch;
}
/** For the OpenAI SDK: `new OpenAI(openaiOptions())`. reprise does the retrying. */
export declare function openaiOptions(options?: Options): SdkOptions;
/** For the Anthropic SDK: `new Anthropic(anthropicOptions())`. reprise does the retrying. */
export declare function anthropicOptions(options?: Options): SdkOptions;
/**
 * For any provider of the Vercel AI SDK: `createOpenAI(aiSdkOptions())`.
 *
 * That SDK takes `maxRetries` only with each call. So a call that fails throws here, with an error
 * that passes for its `APICallError`, has the outcome, and is not retryable.
 */
export declare function aiSdkOptions(options?: Options): FetchOptions;
/** For @google/genai: `new GoogleGenAI({ httpOptions: genaiOptions() })`. */
export declare function genaiOptions(options?: Options): FetchOptions;
