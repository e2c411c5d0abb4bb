/** Presets for the libraries that call models. */

import { LONGEST_TIMER_MS } from "../clock.js";
import type { Outcome, Reason } from "../component.js";
import { CallError, type Ending } from "../errors.js";
import { createFetch, type RetryFetch } from "../fetch.js";
import type { Options } from "../options.js";
import { restyle } from "../response.js";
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

/** What `APICallError.isInstance` of the Vercel AI SDK looks for, so that it works across copies. */
const API_CALL_ERROR = {
  [Symbol.for("vercel.ai.error")]: true,
  [Symbol.for("vercel.ai.error.AI_APICallError")]: true,
};

/** For the OpenAI SDK: `new OpenAI(openaiOptions())`. reprise does the retrying. */
export function openaiOptions(options: Options = {}): SdkOptions {
  return sdkOptions({ provider: "openai", ...options });
}

/** For the Anthropic SDK: `new Anthropic(anthropicOptions())`. reprise does the retrying. */
export function anthropicOptions(options: Options = {}): SdkOptions {
  return sdkOptions({ provider: "anthropic", ...options });
}

/**
 * For any provider of the Vercel AI SDK: `createOpenAI(aiSdkOptions())`.
 *
 * That SDK takes `maxRetries` only with each call. So a call that fails throws here, with an error
 * that passes for its `APICallError`, has the outcome, and is not retryable.
 */
export function aiSdkOptions(options: Options = {}): FetchOptions {
  const fetch = finalFetch(options);
  return {
    fetch: async (url, init) => {
      const response = await fetch(url, init).catch((error) => {
        throw error instanceof CallError ? asApiCallError(finalError(error)) : error;
      });
      const ending = failureOf(response);
      if (ending) throw asApiCallError(await refusalError(ending, response));
      return response;
    },
  };
}

/** For @google/genai: `new GoogleGenAI({ httpOptions: genaiOptions() })`. */
export function genaiOptions(options: Options = {}): FetchOptions {
  const fetch = finalFetch(options);
  return {
    fetch: async (input, init) => {
      const response = await fetch(input, init).catch((error) => {
        throw error instanceof CallError ? finalError(error) : error;
      });
      const ending = failureOf(response);
      if (!ending) return response;
      if (!(input instanceof Request)) return withOutcomeInBody(ending, response);
      // Only `interactions` and its kin pass a `Request`. They resend these statuses, unasked.
      const isResent = response.status >= 500 || [408, 409, 429].includes(response.status);
      if (isResent) throw await refusalError(ending, response);
      return response;
    },
  };
}

function sdkOptions(options: Options): SdkOptions {
  const mode = options.retry?.mode ?? "own";
  const fetch = createFetch({ ...options, retry: { ...options.retry, mode } });
  return { fetch, timeout: LONGEST_TIMER_MS, ...(mode === "own" && { maxRetries: 0 }) };
}

/** A client that leaves no retrying to the library. */
function finalFetch(options: Options): RetryFetch {
  return createFetch({ ...options, retry: { ...options.retry, mode: "own" } });
}

/** How the call ended, unless that was `ok`. */
function failureOf({ headers }: Response): Ending | undefined {
  const outcome = headers.get("reprise-outcome") as Outcome | null;
  if (!outcome || outcome === "ok") return undefined;
  const waitMs = headers.get("reprise-wait-ms");
  return {
    outcome,
    reason: headers.get("reprise-reason") as Reason,
    attempts: Number(headers.get("reprise-attempts")),
    waitMs: waitMs === null ? undefined : Number(waitMs),
  };
}

/** An error with neither the message nor the `code` by which libraries know one to retry. */
function finalError(ending: Ending, detail = ""): CallError {
  const message = `reprise: the call ended ${ending.outcome} (${ending.reason})`;
  return new CallError(ending, undefined, message + detail);
}

async function refusalError(ending: Ending, response: Response): Promise<CallError> {
  const { status, headers } = response;
  const responseBody = await response.text().catch(() => "");
  const data = parseObject(responseBody);
  const words = Object(data?.error).message;
  const detail = `, with status ${status}${typeof words === "string" ? `: ${words}` : ""}`;
  const details = { statusCode: status, responseHeaders: Object.fromEntries(headers) };
  return Object.assign(finalError(ending, detail), details, { responseBody, data });
}

function asApiCallError(error: CallError): CallError {
  return Object.assign(error, API_CALL_ERROR, { name: "AI_APICallError", isRetryable: false });
}

/** The library's `ApiError` keeps a refusal's JSON as its message, and drops the headers. */
async function withOutcomeInBody(ending: Ending, response: Response): Promise<Response> {
  if (response.ok) throw await refusalError(ending, response);
  const text = await response.text().catch(() => "");
  const json = parseObject(text) ?? { error: { code: response.status, message: text } };
  const copy = restyle(response, { body: JSON.stringify({ ...json, reprise: ending }) });
  copy.headers.set("content-type", "application/json");
  return copy;
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : undefined;
  } catch {
    return undefined;
  }
}
