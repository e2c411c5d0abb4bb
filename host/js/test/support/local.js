// Servers, processes and folders that a test sets up for itself.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { createFetch } from "reprise-retry";
import { VirtualClock } from "reprise-retry/testing";
import { ROOT } from "./fakes.js";

/** Source for the key under which Node keeps its global dispatcher. */
export const DISPATCHER = `Symbol.for("undici.globalDispatcher.${Number.parseInt(process.versions.undici, 10) >= 8 ? 2 : 1}")`;

/** Runs a program to its end. */
export const run = promisify(execFile);

/** A client with an engine of its own, that does not really wait. */
export const quickFetch = (options) =>
  createFetch({ env: {}, clock: new VirtualClock(), ...options });

/** A client with an engine of its own, in real time. */
export const realFetch = (options) => createFetch({ env: {}, isolated: true, ...options });

/** The options of a POST of JSON. */
export const post = (json, init) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(json),
  ...init,
});

/** The error with which a promise rejects. */
export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error("it succeeded")),
    (error) => error,
  );

/** Listens on loopback until the test ends, and gives the URL. */
export async function listen(t, server, scheme = "http") {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections?.());
  return `${scheme}://127.0.0.1:${server.address().port}`;
}

/** As `listen`, for an HTTP handler. */
export const serve = (t, handler) => listen(t, createServer(handler));

/** Runs a module in a new process, and gives what it printed. */
export async function runModule(source, { flags = [], cwd = ROOT, env } = {}) {
  const args = [...flags, "--input-type=module", "--eval", source];
  const options = { cwd, env: { PATH: process.env.PATH, ...env }, timeout: 60_000 };
  return (await run(process.execPath, args, options)).stdout.trim();
}

/** A folder that is removed when the test ends. */
export function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), "reprise-js-"));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A folder for a user's program, in which the package and the libraries are installed. */
export function project(t) {
  const folder = scratch(t);
  const [ours, theirs] = [join(ROOT, "node_modules"), join(folder, "node_modules")];
  mkdirSync(theirs);
  for (const name of readdirSync(ours)) symlinkSync(join(ours, name), join(theirs, name));
  symlinkSync(ROOT, join(theirs, "reprise-retry"));
  return folder;
}

/** Starts a program that is killed when the test ends, if it has not exited. */
export function launch(t, program, args, { cwd = ROOT, env } = {}) {
  const stdio = ["ignore", "pipe", "inherit"];
  const child = spawn(program, args, { cwd, env: { PATH: process.env.PATH, ...env }, stdio });
  t.after(() => child.kill("SIGKILL"));
  const lines = [];
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  return Object.assign(child, { lines, exited: once(child, "close") });
}

/** As `launch`, for a module. */
export const launchModule = (t, source, options) =>
  launch(t, process.execPath, ["--input-type=module", "--eval", source], options);

/** Waits until `check` gives something true, and gives that. */
export async function until(check) {
  for (const limit = Date.now() + 60_000; Date.now() < limit; await sleep(10)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`never true: ${check}`);
}
