import { version } from "../../package.json";

/** The product's version. */
export const VERSION: string = version;

/** Raise this whenever a client and a runtime of different versions could misread each other's messages or frames. */
export const PROTOCOL_VERSION = 2;

/**
 * Raise this once for each release in which the protocol gains methods or fields that earlier clients can do without.
 * Clients of any revision talk to the runtime, and `sdk/control/earlier-runtime.ts` makes up for what a runtime
 * of an earlier revision lacks.
 */
export const PROTOCOL_REVISION = 1;
