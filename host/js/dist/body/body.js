/** A request body that is held for replay. Unless it is a stream, it is complete from the start. */
export class Body {
    /** Whether all of it is held. */
    get isComplete() {
        return true;
    }
    /** Reads until it is complete, more than `maxBytes` are held, or it is paused. */
    async collect(_maxBytes) { }
    /** Stops collecting, and keeps what has come. */
    pause() { }
    /** Lets go of whatever has been neither read nor sent. */
    release() { }
}
