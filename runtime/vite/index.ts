// The entry point of `troupe/vite`. It is CommonJS, whose default import in Node is the whole of `module.exports`. So
// that has to be the function itself.
import { troupe } from "./plugin";

// Node finds the named exports of CommonJS by searching its text for assignments like this one.
(exports as Record<string, unknown>).troupe = troupe;

export = Object.assign(troupe, { troupe, default: troupe });
