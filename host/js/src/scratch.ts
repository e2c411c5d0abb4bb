/** An instance of the component for questions that must leave no mark on an engine. */

import { instantiatePolicy, type Policy, type Settings } from "./component.js";
import type { Outgoing } from "./outgoing.js";

/** An instance's memory never shrinks, so this one, which reads configs, can be collected. */
let scratch: WeakRef<Policy> | undefined;

/** The instance, for use until the current task ends. */
export function scratchPolicy(): Policy {
  const policy = scratch?.deref() ?? instantiatePolicy();
  scratch = new WeakRef(policy);
  return policy;
}

/** Lets go of an instance that has trapped. */
export function discardScratch(): void {
  scratch = undefined;
}

/** Whether the policy would itself send a request again after losing the reply. */
export function isRepeatable(settings: Settings, outgoing: Outgoing): boolean {
  const { method, url, body } = outgoing;
  try {
    const policy = scratchPolicy();
    policy.start(settings, 0n, 0n);
    const headers = outgoing.headerLines();
    if (policy.begin(1, 0, method, url, headers, body.smallText(), body.size, 0) === 0)
      return false;
    policy.fail(1, "reset");
    return policy.next(1, 0).step.tag === "wait";
  } catch {
    discardScratch();
    return false;
  }
}
