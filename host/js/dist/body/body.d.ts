import type { Span, Splice } from "../component.js";
/** A request body that is held for replay. Unless it is a stream, it is complete from the start. */
export declare abstract class Body {
    /** How many bytes are held. */
    abstract readonly size: number;
    /** Whether all of it is held. */
    get isComplete(): boolean;
    /** The text for `arrive` and `begin`. */
    smallText(): string;
    /** The offsets at which `text` stands, in order. There may be more than are wanted. */
    abstract search(text: string): Iterable<number>;
    /** The text of a range of bytes. */
    abstract read(span: Span): string;
    /** A copy with ranges of bytes replaced. They are in order, and do not overlap. */
    abstract spliced(splices: Splice[]): Body;
    /** What to give `fetch`. A body that is not complete goes with it, for good. */
    abstract payload(): BodyInit | null;
    /** Reads until it is complete, more than `maxBytes` are held, or it is paused. */
    collect(_maxBytes: number): Promise<void>;
    /** Stops collecting, and keeps what has come. */
    pause(): void;
    /** Lets go of whatever has been neither read nor sent. */
    release(): void;
}
/** The pieces of a spliced body: what `keep` gives between the splices, and `add` for each. */
export declare function interleave<T>(splices: Splice[], keep: (start: number, end?: number) => T, add: (text: string) => T): T[];
