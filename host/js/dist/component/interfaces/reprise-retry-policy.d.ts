/** @module Interface reprise:retry/policy@0.1.0 **/
/**
 * The names of the environment variables that `resolve` looks at.
 */
export function variables(): Array<string>;
/**
 * Every key of every provider, at its default.
 */
export function defaults(): Array<Setting>;
/**
 * Works out the settings. It keeps no state. An instance's memory never
 * shrinks, so give a large config an instance of its own.
 */
export function resolve(sources: Sources): Settings;
/**
 * Replaces the engine with a fresh one. The seed is 128 bits from the
 * operating system: a repeated seed repeats Discord nonces, and Discord
 * silently drops those messages. `share` turns on `turn.lessons`.
 */
export function start(settings: Settings, seedHigh: bigint, seedLow: bigint, share: boolean): void;
/**
 * Gives a call its place in line. Call it in the order of submission, before
 * reading the body. `url` is absolute.
 */
export function enter(call: CallId, now: number, method: string, url: string, headers: string): void;
/**
 * Says how much of the request body is held, and whether that is all of it:
 * it has ended, or reached its `Content-Length`. It may follow `enter` directly.
 * 
 * `glimpse` is empty for `multipart/*`. Otherwise it is the text of what is
 * held, up to 16 KiB; beyond that, of the first 2 KiB, a NUL, and the last 2 KiB.
 */
export function arrive(call: CallId, glimpse: string, size: number, complete: boolean): void;
/**
 * Answers `read`.
 */
export function supply(call: CallId, parts: Array<Part>): void;
/**
 * Says that an earlier process may have sent this request at `sent-at`, under
 * `attempt.nonce`, and did not learn the result. It must follow `enter` directly.
 */
export function resume(call: CallId, sentAt: number, nonce: string | undefined): void;
/**
 * Says that the current attempt followed a redirect, so the first server may
 * have acted on it. It comes before `observe` or `fail`.
 */
export function redirected(call: CallId): void;
/**
 * Reports a response head.
 */
export function observe(call: CallId, now: number, status: number, headers: string): void;
/**
 * Reports the next stretch of the response body, decompressed.
 */
export function inspect(call: CallId, text: string, flow: Flow): void;
/**
 * Reports an attempt that had no response.
 */
export function fail(call: CallId, failure: Failure): void;
/**
 * What to do next. An id that is not live is `done`, with `policy-failed`.
 */
export function next(call: CallId, now: number): Turn;
/**
 * Ends a call at any step. The turn's step is `done`.
 */
export function cancel(call: CallId, now: number): Turn;
/**
 * Shortcuts
 * `enter` and `arrive` for a body that is already complete. Returns the
 * timeout if the request is to be sent now, as it is. On 0, call `next`.
 */
export function begin(call: CallId, now: number, method: string, url: string, headers: string, glimpse: string, size: number): number;
/**
 * `observe`. True means a first-try success: the call is over, the caller
 * gets the response untouched, and its `outcome` event is skipped. On
 * false, call `next`. A host with a listener for events uses `observe`.
 */
export function finish(call: CallId, now: number, status: number, headers: string): boolean;
/**
 * The engine as a whole
 * Takes in other engines' lessons. Returns the calls to wake.
 */
export function merge(now: number, lessons: Array<Lesson>): Uint32Array;
/**
 * From now on, a call that would wait ends `deferred` instead. Returns the
 * calls to wake.
 */
export function close(): Uint32Array;
/**
 * Forgets what has expired by `now`, and counts the rest.
 */
export function census(now: number): Population;
/**
 * Settings
 * Whose rules a call follows.
 * # Variants
 * 
 * ## `"telegram"`
 * 
 * ## `"discord"`
 * 
 * ## `"slack"`
 * 
 * ## `"openai"`
 * 
 * ## `"anthropic"`
 * 
 * ## `"gemini"`
 * 
 * ## `"http"`
 */
export type Provider = 'telegram' | 'discord' | 'slack' | 'openai' | 'anthropic' | 'gemini' | 'http';
/**
 * The value of a setting.
 */
export type Value = ValueNull | ValueNumber | ValueText | ValueOther;
export interface ValueNull {
  tag: 'null',
}
export interface ValueNumber {
  tag: 'number',
  val: number,
}
export interface ValueText {
  tag: 'text',
  val: string,
}
/**
 * Any other type. No setting takes one; the policy words the error.
 */
export interface ValueOther {
  tag: 'other',
}
/**
 * A file that could be read.
 */
export interface Document {
  /**
   * Its text. Invalid UTF-8 makes a file `unreadable` instead.
   */
  text: string,
  /**
   * The file's absolute path, with every link resolved.
   */
  realPath: string,
  /**
   * The same for the folder in which the requested path names it.
   */
  realFolder: string,
}
/**
 * What came of reading a file.
 */
export type Content = ContentFound | ContentMissing | ContentTooLarge | ContentUnreadable;
export interface ContentFound {
  tag: 'found',
  val: Document,
}
export interface ContentMissing {
  tag: 'missing',
}
/**
 * It has more bytes than were asked for.
 */
export interface ContentTooLarge {
  tag: 'too-large',
}
/**
 * The system's words for why not. They must not quote the file.
 */
export interface ContentUnreadable {
  tag: 'unreadable',
  val: string,
}
/**
 * Everything that settings can come from.
 */
export interface Sources {
  /**
   * Each of `variables` that is set, with its value.
   */
  variables: Array<[string, string]>,
  /**
   * The `config` option, when it is a path.
   */
  configPath?: string,
  /**
   * The `config` option, when it is JSON5 text.
   */
  configText?: string,
  /**
   * The `provider` option, as the user spelt it.
   */
  provider?: string,
  /**
   * The `retry` option, with keys spelt as in a config file.
   */
  options: Array<[string, Value]>,
  /**
   * The files asked for so far, under the paths that they were asked by.
   */
  files: Array<[string, Content]>,
}
/**
 * One key of one provider's `retry` block.
 */
export interface Setting {
  provider: Provider,
  key: string,
  value: Value,
  /**
   * A file's path, a variable's name, `option` or `default`.
   */
  source: string,
}
/**
 * What an engine runs with. Clients whose settings are equal, `source`
 * aside, should share an engine.
 */
export interface Settings {
  /**
   * Set when every call is to follow this provider's rules.
   */
  provider?: Provider,
  /**
   * The keys that some layer set.
   */
  overrides: Array<Setting>,
}
/**
 * A file to read, and how much of it at most.
 */
export interface FileRequest {
  path: string,
  maxBytes: number,
}
/**
 * Why `resolve` has no settings yet.
 */
export type Unresolved = UnresolvedNeedFile | UnresolvedInvalid;
/**
 * Add this file to `sources.files`, and ask again.
 */
export interface UnresolvedNeedFile {
  tag: 'need-file',
  val: FileRequest,
}
/**
 * A message for the user. It never quotes a file.
 */
export interface UnresolvedInvalid {
  tag: 'invalid',
  val: string,
}
/**
 * What a call comes to
 * The host's name for a call.
 */
export type CallId = number;
/**
 * How a call ended.
 * # Variants
 * 
 * ## `"ok"`
 * 
 * It took effect.
 * ## `"rejected"`
 * 
 * Refused for good: the same request would fail again.
 * ## `"exhausted"`
 * 
 * Attempts, budget or deadline ran out. Sending it again is harmless.
 * ## `"deferred"`
 * 
 * Come back after `wait-ms`, or fail over. Sending it again is harmless.
 * ## `"unknown"`
 * 
 * It may have taken effect. Check before sending it again.
 */
export type Outcome = 'ok' | 'rejected' | 'exhausted' | 'deferred' | 'unknown';
/**
 * Why a call waits, or why it ended. `docs/outcomes.md` explains each.
 * # Variants
 * 
 * ## `"succeeded"`
 * 
 * ## `"already-applied"`
 * 
 * ## `"dns"`
 * 
 * No response
 * ## `"connect"`
 * 
 * ## `"handshake"`
 * 
 * ## `"unsent"`
 * 
 * ## `"certificate"`
 * 
 * ## `"invalid-request"`
 * 
 * ## `"reset"`
 * 
 * ## `"timeout"`
 * 
 * ## `"invalid-response"`
 * 
 * ## `"throttled"`
 * 
 * A response that may be different next time
 * ## `"unavailable"`
 * 
 * ## `"server-error"`
 * 
 * ## `"not-accepted"`
 * 
 * ## `"conflict"`
 * 
 * ## `"stream-error"`
 * 
 * ## `"not-ready"`
 * 
 * ## `"banned"`
 * 
 * ## `"refused"`
 * 
 * A response that will not be
 * ## `"unauthorized"`
 * 
 * ## `"quota-spent"`
 * 
 * ## `"too-large"`
 * 
 * ## `"unsupported"`
 * 
 * ## `"partly-done"`
 * 
 * ## `"markup"`
 * 
 * ## `"markup-links-dropped"`
 * 
 * ## `"in-line"`
 * 
 * Other calls
 * ## `"cool-down"`
 * 
 * ## `"pacing"`
 * 
 * ## `"outage"`
 * 
 * ## `"memory"`
 * 
 * ## `"budget"`
 * 
 * ## `"queue-full"`
 * 
 * ## `"credential-rested"`
 * 
 * ## `"deadline"`
 * 
 * The caller or the host
 * ## `"cancelled"`
 * 
 * ## `"interrupted"`
 * 
 * ## `"shutdown"`
 * 
 * ## `"policy-failed"`
 */
export type Reason = 'succeeded' | 'already-applied' | 'dns' | 'connect' | 'handshake' | 'unsent' | 'certificate' | 'invalid-request' | 'reset' | 'timeout' | 'invalid-response' | 'throttled' | 'unavailable' | 'server-error' | 'not-accepted' | 'conflict' | 'stream-error' | 'not-ready' | 'banned' | 'refused' | 'unauthorized' | 'quota-spent' | 'too-large' | 'unsupported' | 'partly-done' | 'markup' | 'markup-links-dropped' | 'in-line' | 'cool-down' | 'pacing' | 'outage' | 'memory' | 'budget' | 'queue-full' | 'credential-rested' | 'deadline' | 'cancelled' | 'interrupted' | 'shutdown' | 'policy-failed';
/**
 * What an event reports.
 * # Variants
 * 
 * ## `"retry"`
 * 
 * An attempt failed, and another follows after `delay-ms`.
 * ## `"wait"`
 * 
 * The call is held back before an attempt.
 * ## `"fallback"`
 * 
 * The request goes out again at once, as plain text.
 * ## `"outcome"`
 * 
 * The call ended.
 */
export type EventKind = 'retry' | 'wait' | 'fallback' | 'outcome';
/**
 * Where a delay came from.
 * # Variants
 * 
 * ## `"backoff"`
 * 
 * ## `"body"`
 * 
 * ## `"retry-after-ms"`
 * 
 * ## `"retry-after"`
 * 
 * ## `"message"`
 * 
 * ## `"limit-reset"`
 * 
 * ## `"edge-ban"`
 */
export type DelaySource = 'backoff' | 'body' | 'retry-after-ms' | 'retry-after' | 'message' | 'limit-reset' | 'edge-ban';
/**
 * Why sending a request again cannot do harm, or is accepted anyway.
 * # Variants
 * 
 * ## `"unprocessed"`
 * 
 * No attempt was processed.
 * ## `"repeatable"`
 * 
 * Doing it twice is the same as doing it once.
 * ## `"deduplicated"`
 * 
 * The provider drops a repeat.
 * ## `"on-unknown"`
 * 
 * The setting `onUnknown: "resend"`.
 */
export type Ground = 'unprocessed' | 'repeatable' | 'deduplicated' | 'on-unknown';
/**
 * One decision, for logs and metrics. It holds no token, query value or text.
 */
export interface Event {
  kind: EventKind,
  provider: Provider,
  /**
   * A template such as `POST /channels/{id}/messages`. None on `http`.
   */
  route?: string,
  /**
   * Attempts made so far.
   */
  attempt: number,
  reason: Reason,
  /**
   * The status of the last response, if the last attempt had one.
   */
  status?: number,
  /**
   * How long the wait is, where that is known.
   */
  delayMs?: number,
  delaySource?: DelaySource,
  /**
   * Set on a `retry`.
   */
  ground?: Ground,
  /**
   * Set on an `outcome`.
   */
  outcome?: Outcome,
}
/**
 * Steps
 * How far to buffer a request body before calling `arrive` again.
 */
export interface Collection {
  /**
   * Stop once more than this many bytes are held in all.
   */
  maxBytes: number,
  /**
   * Stop at this time, keeping what has come.
   */
  until: number,
}
/**
 * Replaces the bytes `start..end` of the request body with `text`.
 */
export interface Splice {
  start: number,
  end: number,
  text: string,
}
/**
 * One request to make. Apply its edits to the request as it stands, and keep
 * them for later attempts. Follow no redirect without calling `redirected`,
 * and let no library resend the request.
 */
export interface Attempt {
  /**
   * How long to wait for the response head. A caller's own timeout
   * applies instead if it is shorter.
   */
  timeoutMs: number,
  /**
   * A new query string, without its `?`.
   */
  query?: string,
  /**
   * Request headers to remove.
   */
  dropHeaders: Array<string>,
  /**
   * In ascending order, and never overlapping. Fix `Content-Length` after.
   */
  splices: Array<Splice>,
  /**
   * The nonce that the policy gave this request, for a host that journals.
   */
  nonce?: string,
}
/**
 * How much more of a response body to read.
 */
export interface Inspection {
  /**
   * The most to pass to `inspect` from here on, after decompression.
   */
  maxBytes: number,
  until: number,
}
/**
 * A response that the policy words itself.
 */
export interface Reply {
  status: number,
  body: string,
}
/**
 * The end of a call. The caller gets `reply` if there is one, otherwise what
 * the last attempt came to: its response, with the whole body, or its
 * transport error, carrying `outcome`.
 */
export interface Conclusion {
  outcome: Outcome,
  reason: Reason,
  attempts: number,
  /**
   * Set when `deferred`.
   */
  waitMs?: number,
  /**
   * Headers to set on the response, replacing any of the same name.
   */
  headers: Array<[string, string]>,
  reply?: Reply,
}
/**
 * What the host does next for one call.
 */
export type Step = StepCollect | StepRead | StepWait | StepSend | StepInspect | StepDone;
/**
 * Buffer the request body, then call `arrive`. If another step comes
 * before the body is complete, keep what is held; a `send` then streams
 * it, followed by the rest, and is the only one.
 */
export interface StepCollect {
  tag: 'collect',
  val: Collection,
}
/**
 * Call `supply` with the body that is held, in parts of at most this
 * many bytes of text.
 */
export interface StepRead {
  tag: 'read',
  val: number,
}
/**
 * Ask again when woken, or at this time if there is one. It is never
 * more than a day away. Asking sooner is harmless.
 */
export interface StepWait {
  tag: 'wait',
  val: number | undefined,
}
/**
 * Discard the previous attempt's result, and make one attempt.
 */
export interface StepSend {
  tag: 'send',
  val: Attempt,
}
/**
 * Read one chunk of the response body, keeping it for the caller, then
 * call `inspect`.
 */
export interface StepInspect {
  tag: 'inspect',
  val: Inspection,
}
/**
 * The call is over, and its id is free.
 */
export interface StepDone {
  tag: 'done',
  val: Conclusion,
}
/**
 * A limit that a provider's headers described.
 */
export interface Allowance {
  /**
   * Which of the scope's limits it is.
   */
  meter: number,
  perSecond: number,
  capacity: number,
  remaining: number,
}
/**
 * Something learnt about a scope.
 */
export type Fact = FactHold | FactAllowance | FactPace;
/**
 * Send nothing until the lesson expires.
 */
export interface FactHold {
  tag: 'hold',
  val: Reason,
}
export interface FactAllowance {
  tag: 'allowance',
  val: Allowance,
}
/**
 * Requests a second, found from repeated refusals.
 */
export interface FactPace {
  tag: 'pace',
  val: number,
}
/**
 * What one engine learnt, for others that use the same credential. It holds
 * no clock time, so the machines' clocks need not agree.
 */
export interface Lesson {
  /**
   * A hash of the origin, credential, and chat, bucket or model.
   */
  scope: bigint,
  /**
   * The engine that learnt it. It replaces that engine's earlier lesson
   * with the same `scope` and `topic`.
   */
  teacher: number,
  topic: number,
  /**
   * How long it holds. Subtract the time that it spends in storage.
   */
  ttlMs: number,
  fact: Fact,
}
/**
 * The answer to `next` and `cancel`.
 */
export interface Turn {
  step: Step,
  /**
   * Other calls whose `wait` is over. A wake that arrives before its call
   * has gone to sleep must not be lost.
   */
  wake: Uint32Array,
  /**
   * This call's events since its last turn.
   */
  events: Array<Event>,
  lessons: Array<Lesson>,
}
/**
 * Reports
 * A stretch of a request body: all of it, or for `multipart/*` one part, from
 * the `--` of its delimiter up to the `--` of the next.
 */
export interface Part {
  offset: number,
  size: number,
  /**
   * Cut at the limit that `read` gave. For a part that has a `filename`,
   * only as far as the blank line after its headers: files never cross.
   */
  text: string,
}
/**
 * Why an attempt had no response. When in doubt, say `reset`.
 * # Variants
 * 
 * ## `"dns"`
 * 
 * The name did not resolve.
 * ## `"connect"`
 * 
 * No connection was made, to the server or through the proxy.
 * ## `"handshake"`
 * 
 * The TLS handshake did not finish.
 * ## `"unsent"`
 * 
 * There was a connection, and proof that the server did not take the
 * request, such as HTTP/2's REFUSED_STREAM.
 * ## `"certificate"`
 * 
 * The server's certificate is not trusted.
 * ## `"invalid-request"`
 * 
 * The request cannot be sent as it is, and was not.
 * ## `"reset"`
 * 
 * The connection broke after the request may have left.
 * ## `"timeout"`
 * 
 * Time ran out after the request may have left.
 * ## `"invalid-response"`
 * 
 * A response came that will never be usable, such as a redirect loop.
 */
export type Failure = 'dns' | 'connect' | 'handshake' | 'unsent' | 'certificate' | 'invalid-request' | 'reset' | 'timeout' | 'invalid-response';
/**
 * Where a response body stands after a chunk.
 * # Variants
 * 
 * ## `"open"`
 * 
 * More may come.
 * ## `"ended"`
 * 
 * ## `"broken"`
 * 
 * Reading it failed.
 * ## `"cut"`
 * 
 * The inspection's bytes or time ran out, or the body cannot be decoded.
 */
export type Flow = 'open' | 'ended' | 'broken' | 'cut';
/**
 * What the engine holds.
 */
export interface Population {
  calls: number,
  /**
   * Calls whose last step was `wait`.
   */
  waiting: number,
  /**
   * Chats, buckets, models, credentials and origins that it remembers.
   */
  scopes: number,
}
