import type { Part, Splice } from "../component.js";
/** A request body that is held for replay. Unless it is a stream, it is complete from the start. */
export declare abstract class Body {
    /** How many bytes are held. */
    abstract readonly size: number;
    /** Whether all of it is held. */
    get isComplete(): boolean;
    /** The text for `arrive` and `begin`. */
    abstract glimpse(): string;
    /** The parts for `supply`, each with at most `maxBytes` of text. */
    abstract parts(maxBytes: number): Part[];
    /** Replaces ranges of bytes, which are in order and do not overlap. */
    abstract splice(splices: Splice[]): void;
    /** What to give `fetch`. A body that is not complete goes with it, for good. */
    abstract payload(): BodyInit | null;
    /** Reads until it is complete, more than `maxBytes` are held, or it is paused. */
    collect(_maxBytes: number): Promise<void>;
    /** Stops collecting, and keeps what has come. */
    pause(): void;
    /** Lets go of whatever has been neither read nor sent. */
    release(): void;
}
