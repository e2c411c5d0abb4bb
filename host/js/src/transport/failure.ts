/**
 * Naming why an attempt had no response.
 *
 * A name that says "never left" allows a resend, so each needs proof. The rest is `reset`, and
 * that includes every network error in a browser, which gives no cause.
 */

import type { Failure } from "../component.js";

/** What is looked at in an error, from whichever library it comes. */
interface Thrown {
  name?: unknown;
  message?: unknown;
  code?: unknown;
  syscall?: unknown;
  cause?: unknown;
  errors?: unknown;
}

const BY_CODE: [RegExp, Failure][] = [
  [/^(ENOTFOUND|EAI_[A-Z]+)$/, "dns"],
  [/^(ECONNREFUSED|UND_ERR_CONNECT_TIMEOUT|ConnectionRefused|FailedToOpenSocket)$/, "connect"],
  [/^(CERT_|CRL_|UNABLE_TO_|ERR_TLS_CERT_|ERROR_IN_C)|SELF_SIGNED_CERT/, "certificate"],
  [/^(INVALID_CA|INVALID_PURPOSE|PATH_LENGTH_EXCEEDED|HOSTNAME_MISMATCH)$/, "certificate"],
  // Other TLS errors can also come in the middle of a request.
  [/^ERR_SSL_.*(HANDSHAKE_FAILURE|PROTOCOL_VERSION|UNSUPPORTED_PROTOCOL)$/, "handshake"],
  [/^(ERR_INVALID_URL|UND_ERR_(INVALID_ARG|NOT_SUPPORTED|CLOSED))$/, "invalid-request"],
  [/^(ETIMEDOUT|UND_ERR_(HEADERS|BODY)_TIMEOUT)$/, "timeout"],
  [/^UND_ERR_(HEADERS_OVERFLOW|RES_EXCEEDED_MAX_SIZE)$/, "invalid-response"],
];

/** For errors whose code is missing, or says too little. */
const BY_MESSAGE: [RegExp, Failure][] = [
  [/^Client network socket disconnected before secure TLS/, "handshake"],
  [/^Proxy response \(\d+\) !== 200 when HTTP Tunneling/, "connect"],
  [/^Stream closed with error code NGHTTP2_REFUSED_STREAM/, "unsent"],
  [/^(bad port|unknown scheme)$/, "invalid-request"],
  // Deno's. They follow the URL, which has no spaces.
  [/ client error \(Connect\): .*\(os error (12|23|24|99|105)\)/, "shortage"],
  [/ client error \(Connect\): dns error/, "dns"],
  [/ client error \(Connect\): invalid peer certificate/, "certificate"],
  [/ client error \(Connect\): (tcp|.*tunnel)/, "connect"],
  [/ client error \(Connect\): /, "handshake"],
];

/** What the system says when it has no descriptor, port or buffer for a new connection. */
const SHORTAGE =
  /^(EMFILE|ENFILE|ENOBUFS|ENOMEM|EADDRNOTAVAIL|EADDRINUSE|EAGAIN|EBUSY|EAI_MEMORY)$/;

/** How far down a chain of causes to look. One can be a cycle. */
const MAX_DEPTH = 8;

/**
 * An attempt that had no response.
 *
 * It keeps only the code of the transport's own error, whose text may quote the URL or a header.
 */
export class TransportError extends Error {
  override readonly name = "TransportError";
  /** What kind of failure it was. */
  readonly failure: Failure;
  /** The system's or undici's code, such as `ECONNRESET`. */
  readonly code: string | undefined;

  /** Labels what the transport threw, if it threw. */
  constructor(failure: Failure, thrown?: unknown) {
    const codes = chain(thrown).map(({ code }) => code);
    const code = codes.find((code): code is string => typeof code === "string" && isCode(code));
    super(code ? `${failure} failure (${code})` : `${failure} failure`);
    this.failure = failure;
    this.code = code;
  }
}

/** Names the failure of a request for `url`. `isUnsent` is proof that it had no connection. */
export function nameFailure(
  error: unknown,
  url: string,
  init: RequestInit,
  isUnsent: boolean,
): Failure {
  const named = nameError(error, 0);
  const isBare = error instanceof TypeError && error.cause === undefined;
  if (!named && isBare && !isValid(url, init)) return "invalid-request";
  if (!isUnsent || (named && named !== "timeout")) return named ?? "reset";
  return url.startsWith("https:") ? "handshake" : "connect";
}

function nameError(error: unknown, depth: number): Failure | undefined {
  for (const { name, message, code, syscall, errors } of chain(error)) {
    if (Array.isArray(errors) && depth < MAX_DEPTH) {
      // There is one for each of the host's addresses, and all must agree.
      const names = new Set(errors.map((each) => nameError(each, depth + 1)));
      // An address of a family that is switched off fails as if no port were free.
      if (names.has("connect")) names.delete("shortage");
      return names.size === 1 ? [...names][0] : undefined;
    }
    const isOpening = syscall === "connect" || syscall === "getaddrinfo";
    if (isOpening && SHORTAGE.test(String(code))) return "shortage";
    if (syscall === "getaddrinfo") return "dns";
    if (syscall === "connect") return "connect";
    if (name === "TimeoutError") return "timeout";
    const named = lookUp(BY_MESSAGE, message) ?? lookUp(BY_CODE, code);
    if (named) return named;
  }
  return undefined;
}

function lookUp(table: [RegExp, Failure][], text: unknown): Failure | undefined {
  return typeof text === "string" ? table.find(([rule]) => rule.test(text))?.[1] : undefined;
}

function chain(error: unknown): Thrown[] {
  const links: Thrown[] = [];
  for (let link = error; typeof link === "object" && link && links.length < MAX_DEPTH; ) {
    links.push(link);
    link = (link as Thrown).cause;
  }
  return links;
}

function isCode(text: string): boolean {
  return /^[A-Z][A-Z0-9_/]*$/.test(text);
}

/** `fetch` refuses a bad request with the same kind of error as it reports a broken network. */
function isValid(url: string, init: RequestInit): boolean {
  try {
    return Boolean(new Request(url, { ...init, body: null, signal: null }));
  } catch {
    return false;
  }
}
