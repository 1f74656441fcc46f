import { version } from "../../package.json";

/** The product's version. */
export const VERSION: string = version;

/** Raise this whenever a client and a runtime of different versions could misread each other's messages or frames. */
export const PROTOCOL_VERSION = 2;
