/** An instance of the component for questions that must leave no mark on an engine. */
import { type Policy, type Settings } from "./component.js";
import type { Outgoing } from "./outgoing.js";
/** The instance, for use until the current task ends. */
export declare function scratchPolicy(): Policy;
/** Lets go of an instance that has trapped. */
export declare function discardScratch(): void;
/** Whether the policy would itself send a request again after losing the reply. */
export declare function isRepeatable(settings: Settings, outgoing: Outgoing): boolean;
