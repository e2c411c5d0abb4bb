/** @module Interface reprise:retry/policy@0.2.0 **/
/**
 * The names of the environment variables that `resolve` always looks at.
 */
export function variables(): Array<string>;
/**
 * Works out a client's settings. It keeps no state, and needs no `start`. An
 * instance's memory never shrinks, so a large config leaves its mark on it.
 */
export function resolve(sources: Sources): Settings;
/**
 * What `settings` come to.
 */
export function describe(settings: Settings): Overview;
/**
 * The text of the profile called `name`, built in or the user's, as JSON5.
 */
export function profile(settings: Settings, name: string): string | undefined;
/**
 * Replaces the engine with a fresh one, whose client 0 has `settings`. Empty
 * settings are the defaults. The seed is 128 bits from the operating system: a
 * repeated seed repeats nonces, and a provider silently drops those messages.
 */
export function start(settings: Settings, seedHigh: bigint, seedLow: bigint): void;
/**
 * Adds a client, whose calls share all limits and order with every other's.
 */
export function addClient(settings: Settings): ClientId;
/**
 * Forgets a client. Its live calls go on.
 */
export function removeClient(client: ClientId): void;
/**
 * Gives a call its place in line. Call it in the order of submission, before
 * reading the body. `url` is absolute.
 */
export function enter(call: CallId, now: number, method: string, url: string, headers: string, client: ClientId): void;
/**
 * Says how much of the request body is held, and whether that is all of it:
 * it has ended, or reached its `Content-Length`. It may follow `enter` directly.
 * 
 * `text` is what is held, if that is at most 16 KiB, and otherwise empty. It
 * saves a `read`, and may always be left empty.
 */
export function arrive(call: CallId, text: string, size: number, complete: boolean): void;
/**
 * Answers `search`. A host need not search a file that it has not loaded.
 */
export function found(call: CallId, offsets: Uint32Array): void;
/**
 * Answers `read`. A text may stop short where such a file begins.
 */
export function supply(call: CallId, texts: Array<string>): void;
/**
 * Answers `store`.
 */
export function stored(call: CallId, swapped: Swapped): void;
/**
 * Answers the step `fork`.
 */
export function fork(call: CallId, second: CallId): void;
/**
 * Says that an earlier process may have sent this request at `sent-at`, under
 * `nonce`, and left no record of the result. It must follow `enter` directly.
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
 * Ends a call at any step, by either of its ids. The turn's step is `done`, or
 * else `read`, when the outcome depends on the middle of a large request body
 * that is in flight: answer with `supply`, and call `cancel` again.
 */
export function cancel(call: CallId, now: number): Turn;
/**
 * Shortcuts
 * `enter` and `arrive` for a body that is already complete. Returns the
 * timeout if the request is to be sent now, as it is. On 0, call `next`.
 */
export function begin(call: CallId, now: number, method: string, url: string, headers: string, text: string, size: number, client: ClientId): number;
/**
 * `observe`, for a host with no listener for events. True means a first-try
 * success with nothing left to watch: the call is over, the caller gets the
 * response untouched, and its `outcome` event is skipped. On false, call `next`,
 * or `relay` with no text.
 */
export function finish(call: CallId, now: number, status: number, headers: string): boolean;
/**
 * `inspect`, and the `next` after it, for at most 1 MiB of text.
 * 
 * - Above 0: read another chunk, waiting at most this many milliseconds for it.
 * - 0: call `next`.
 * - -1: as `finish`'s true, with the body that has been read. It follows only `finish`.
 * 
 * `waited-ms` is how long the host waited on the server for this text, so that
 * a slow reader is not taken for a stalled stream. After `deliver`, chunks that
 * took under 20 ms in all may be reported together. Report them before a wait
 * that brought nothing, and before `cancel`.
 */
export function relay(call: CallId, now: number, waitedMs: number, text: string, flow: Flow): number;
/**
 * The engine as a whole
 * Turns on `turn.entries`, and returns the entries to write now: with `all`,
 * every one that is in force, as for a store that is new or was lost.
 * 
 * A host with a store calls it when it opens one, with `all`, and then four
 * times a second: that is how other processes know that this one is alive.
 */
export function share(now: number, all: boolean): Array<Entry>;
/**
 * Takes in entries, this engine's own included. Returns the ids to wake. A host
 * with a store passes what is there before its first call, and then what has
 * changed, as often as it calls `share`.
 */
export function merge(now: number, entries: Array<Entry>): Uint32Array;
/**
 * From now on, a call of this client that would wait ends `deferred` instead.
 * Returns the ids to wake.
 */
export function close(client: ClientId): Uint32Array;
/**
 * Forgets what has expired by `now`, and counts the rest.
 */
export function census(now: number): Population;
/**
 * Why calls are slow, as the JSON that users see: `{calls, waiting, scopes}`.
 * Each of `scopes` is `{scope, provider, route, model, target, boundBy, limit,
 * inFlight, waiting, oldestMs, oldestTag, drainMs}`, the busiest first, and
 * `limit` is `{amount, unit, source}`. What is not known is `null`.
 */
export function status(now: number): string;
/**
 * Reads the value of a record. `merge` the store's entries first.
 */
export function doubtIn(now: number, value: string): Doubt | undefined;
/**
 * Settings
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
   * Each of `variables` that is set, and each that `need-variable` named.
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
   * The `provider` option: the name of a profile, as the user spelt it.
   */
  provider?: string,
  /**
   * The `account` option: which of a channel's accounts this client is.
   */
  account?: string,
  /**
   * The `store` option. A host that was given a store of the user's own,
   * and not a path, passes any name for it.
   */
  store?: string,
  /**
   * Set by a host that serves other programs, so that configured keys are
   * spent only for a caller that presents one of them, or this token. It is
   * empty if there is no token.
   */
  callerToken?: string,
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
 * What a client runs with.
 */
export interface Settings {
  /**
   * Only the policy reads this. It can hold API keys, so never show it.
   */
  opaque: string,
  /**
   * The store to open. Only this client's calls then get `store` steps.
   */
  store?: string,
}
/**
 * One key of one `retry` block.
 */
export interface Setting {
  /**
   * The name of the profile whose block it is.
   */
  provider: string,
  key: string,
  value: Value,
  /**
   * A file's path, a variable's name, `option` or `default`.
   */
  source: string,
}
/**
 * What settings come to, for showing to the user. It holds no key.
 */
export interface Overview {
  /**
   * Every key of every profile, or of the one that `provider` names.
   */
  settings: Array<Setting>,
  /**
   * A sentence for each `retry` block that was read and is not in force.
   */
  unused: Array<string>,
  /**
   * A sentence for each failover target.
   */
  targets: Array<string>,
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
export type Unresolved = UnresolvedNeedFile | UnresolvedNeedVariable | UnresolvedInvalid;
/**
 * Add this file to `sources.files`, and ask again.
 */
export interface UnresolvedNeedFile {
  tag: 'need-file',
  val: FileRequest,
}
/**
 * Add this variable to `sources.variables`, empty if it is unset, and ask again.
 */
export interface UnresolvedNeedVariable {
  tag: 'need-variable',
  val: string,
}
/**
 * A message for the user. It never quotes a value from a file.
 */
export interface UnresolvedInvalid {
  tag: 'invalid',
  val: string,
}
/**
 * The engine's name for a client.
 */
export type ClientId = number;
/**
 * What a call comes to
 * The host's name for a call. The call's attempts are reported under it, one
 * after another; `fork` gives it a second, for an attempt beside them.
 */
export type CallId = number;
/**
 * How a call ended.
 * # Variants
 * 
 * ## `"ok"`
 * 
 * It took effect, and its response is whole.
 * ## `"rejected"`
 * 
 * Refused for good: the same request would fail again.
 * ## `"exhausted"`
 * 
 * Attempts or the deadline ran out. Sending it again is harmless.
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
 * ## `"superseded"`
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
 * ## `"truncated"`
 * 
 * ## `"stalled"`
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
 * ## `"redirected"`
 * 
 * ## `"partly-done"`
 * 
 * ## `"markup"`
 * 
 * ## `"markup-links-dropped"`
 * 
 * ## `"chat-blocked"`
 * 
 * ## `"chat-migrated"`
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
 * ## `"shortage"`
 * 
 * ## `"store-failed"`
 * 
 * ## `"shutdown"`
 * 
 * ## `"policy-failed"`
 */
export type Reason = 'succeeded' | 'already-applied' | 'superseded' | 'dns' | 'connect' | 'handshake' | 'unsent' | 'certificate' | 'invalid-request' | 'reset' | 'timeout' | 'invalid-response' | 'throttled' | 'unavailable' | 'server-error' | 'not-accepted' | 'conflict' | 'stream-error' | 'truncated' | 'stalled' | 'not-ready' | 'banned' | 'refused' | 'unauthorized' | 'quota-spent' | 'too-large' | 'unsupported' | 'redirected' | 'partly-done' | 'markup' | 'markup-links-dropped' | 'chat-blocked' | 'chat-migrated' | 'in-line' | 'cool-down' | 'pacing' | 'outage' | 'memory' | 'queue-full' | 'credential-rested' | 'deadline' | 'cancelled' | 'interrupted' | 'shortage' | 'store-failed' | 'shutdown' | 'policy-failed';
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
 * ## `"hedge"`
 * 
 * A second attempt starts beside a slow one.
 * ## `"outcome"`
 * 
 * The call ended.
 */
export type EventKind = 'retry' | 'wait' | 'fallback' | 'hedge' | 'outcome';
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
  /**
   * The name of the profile whose rules the call follows.
   */
  provider: string,
  /**
   * A template such as `POST /channels/{id}/messages`, where the profile has one.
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
  /**
   * The id that the call was entered with.
   */
  call: CallId,
  /**
   * The caller's `reprise-tag`.
   */
  tag?: string,
  /**
   * The failover target of the last attempt.
   */
  target?: string,
  model?: string,
  /**
   * The rule that judged the last attempt.
   */
  rule?: string,
  /**
   * On an `outcome`: how long the call waited, for each reason. Users see it
   * as a map.
   */
  waitedMs: Array<[Reason, number]>,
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
 * What to look for in the request body that is held.
 */
export interface Search {
  text: string,
  /**
   * Stop after this many places.
   */
  most: number,
}
/**
 * The bytes `start..end` of the caller's request body.
 */
export interface Span {
  start: number,
  end: number,
}
/**
 * Replaces the bytes `start..end` of the caller's request body with `text`.
 */
export interface Splice {
  start: number,
  end: number,
  text: string,
}
/**
 * One request to make: the caller's own, with these edits. Edits are always
 * relative to the caller's request, so keep that as it was. Follow no redirect
 * without calling `redirected`, and let no library resend the request.
 */
export interface Attempt {
  /**
   * How long to wait for the response head, counted from when the request
   * has a connection to ask for. A caller's own timeout applies instead if
   * it is shorter.
   */
  timeoutMs: number,
  /**
   * Where to send it instead. It may be at another origin.
   */
  url?: string,
  /**
   * Request headers to remove.
   */
  dropHeaders: Array<string>,
  /**
   * Request headers to set, after those are removed. They can hold API keys.
   */
  setHeaders: Array<[string, string]>,
  /**
   * In ascending order, and never overlapping. Fix `Content-Length` after.
   */
  splices: Array<Splice>,
}
/**
 * How much more of a response body to read.
 */
export interface Inspection {
  /**
   * The most to pass to `inspect` from here on, after decompression. At 0 the
   * policy wants no text, and needs to be told only when the body is over.
   */
  maxBytes: number,
  /**
   * When to stop waiting, and report no text. It may be infinity.
   */
  until: number,
}
/**
 * How to keep a caller waiting for a response that has begun, but has no content yet.
 */
export interface KeepAlive {
  /**
   * What to write to the body, now and at each interval.
   */
  text: string,
  everyMs: number,
}
/**
 * A compare-and-swap on one record of the client's store, as one atomic step.
 * A record that has expired is absent. Swaps are made in the order given.
 */
export interface Swap {
  key: string,
  /**
   * Nothing is written unless the record has this value, or is absent for `none`.
   */
  expected?: string,
  /**
   * The new value. With `none` the record is only read.
   */
  value?: string,
  /**
   * How long the new value lives. It may be infinity.
   */
  ttlMs: number,
}
/**
 * A response that the policy words, or has kept.
 */
export interface Reply {
  status: number,
  body: string,
}
/**
 * The end of a call. The caller gets `reply` if there is one, otherwise what
 * the last attempt under this id came to: its response, with the whole body, or
 * its transport error, carrying `outcome`.
 * 
 * If the caller has a response already, through `deliver` or `keep-alive`, and
 * the outcome is not `ok`, its reader gets what is still on its way to it, then
 * `last-words`, and then an error that carries the outcome: never a clean end.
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
  /**
   * An error in the response's own dialect, for a body that `keep-alive` began.
   */
  lastWords?: string,
  /**
   * The record of this result. Make the swap before answering the caller,
   * unless the caller has gone. If it fails, log that and answer all the same.
   */
  swap?: Swap,
}
/**
 * What the host does next for one call.
 */
export type Step = StepCollect | StepSearch | StepRead | StepWait | StepStore | StepFork | StepSend | StepInspect | StepKeepAlive | StepDeliver | StepDone;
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
 * Call `found` with the offsets at which the text stands, in order.
 */
export interface StepSearch {
  tag: 'search',
  val: Search,
}
/**
 * Call `supply` with the text of each span.
 */
export interface StepRead {
  tag: 'read',
  val: Array<Span>,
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
 * Make the swap, and call `stored` once any write is durable.
 */
export interface StepStore {
  tag: 'store',
  val: Swap,
}
/**
 * The call may be hedged. Choose a second id and call `fork`, then drive
 * both ids at once with this same loop. The first to get `deliver` or `done`
 * has the call from then on: abort what the other is doing, and forget its
 * id. A host that just asks again gets no hedge.
 */
export interface StepFork {
  tag: 'fork',
}
/**
 * Discard the last attempt's result under this id, and make one attempt.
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
 * If the caller has a timeout that the host cannot see, give it the current
 * response's status and headers now, with a body that starts as this says.
 * The body of whichever response is delivered continues that one. Any host
 * may just ask again instead. It comes at most once.
 */
export interface StepKeepAlive {
  tag: 'keep-alive',
  val: KeepAlive,
}
/**
 * Give the caller the response now, with these headers set. Its body is
 * what was inspected, then the rest. Only `inspect` steps and `done` follow:
 * pass each chunk on as it comes, and hold back only the body's end, until
 * `done` says whether that is clean. If `done` comes first and is `ok`, the
 * rest of the body passes unwatched.
 */
export interface StepDeliver {
  tag: 'deliver',
  val: Array<[string, string]>,
}
/**
 * The call is over, and its ids are free.
 */
export interface StepDone {
  tag: 'done',
  val: Conclusion,
}
/**
 * Something that engines tell one another, such as a hold. Only the policy
 * reads it. It holds no credential, and no clock time.
 */
export interface Entry {
  /**
   * An entry replaces an earlier one with the same key.
   */
  key: string,
  value: string,
  /**
   * How long it holds. Subtract the time that it spends in storage.
   */
  ttlMs: number,
}
/**
 * The answer to `next` and `cancel`.
 */
export interface Turn {
  step: Step,
  /**
   * Other ids whose `wait` is over. A wake that arrives before its call has
   * gone to sleep must not be lost.
   */
  wake: Uint32Array,
  /**
   * This call's events since its last turn.
   */
  events: Array<Event>,
  /**
   * To write at once to every store that the engine's clients have, and to
   * pass to other engines. It is empty until `share` has been called.
   */
  entries: Array<Entry>,
}
/**
 * Reports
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
 * ## `"shortage"`
 * 
 * Nothing was sent, because this machine had no file descriptor, port,
 * buffer or pooled connection to spare. The call waits, and spends no attempt.
 */
export type Failure = 'dns' | 'connect' | 'handshake' | 'unsent' | 'certificate' | 'invalid-request' | 'reset' | 'timeout' | 'invalid-response' | 'shortage';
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
 * Reading it failed, or the caller's own read timeout ran out.
 * ## `"cut"`
 * 
 * The rest cannot be shown: it is past `max-bytes`, or cannot be decoded.
 */
export type Flow = 'open' | 'ended' | 'broken' | 'cut';
/**
 * What came of a swap.
 */
export type Swapped = SwappedWas | SwappedFailed;
/**
 * The record as it was before, which tells whether it was written.
 */
export interface SwappedWas {
  tag: 'was',
  val: string | undefined,
}
/**
 * The store's words for why it could not be read or written.
 */
export interface SwappedFailed {
  tag: 'failed',
  val: string,
}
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
/**
 * An operation that ended `unknown`, or whose process died in flight.
 */
export interface Doubt {
  /**
   * The caller's `reprise-key`.
   */
  key: string,
  tag?: string,
  provider: string,
  route?: string,
  /**
   * When it was sent, in milliseconds since the Unix epoch.
   */
  sentAt: number,
  /**
   * The record's new value if the user finds that it took effect.
   */
  ifDone: string,
  /**
   * The same if it is free to be sent again.
   */
  ifFree: string,
}
