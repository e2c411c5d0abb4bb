import { BytesBody } from "./bytes.js";
import { type Streamed } from "./source.js";
/** A body that arrives over time, and is held as it does. */
export declare class StreamBody extends BytesBody {
    #private;
    /** `declared` is the `Content-Length`, or `NaN`. */
    constructor(content: Streamed | Blob, declared: number);
    get isComplete(): boolean;
    collect(maxBytes: number): Promise<void>;
    pause(): void;
    payload(): BodyInit;
    release(): void;
}
