// Troupe's code also runs inside test runners, whose fake timers would stop it. This esbuild plugin binds the bare names
// of the timer functions to Node's own. Code that is to follow fake timers asks runtime/base/user-timers.ts.

// A runner may have faked the timers before Troupe is loaded. Jest then leaves node:timers alone, and the fake functions
// of Vitest and Sinon lead to a clock that holds the originals.
const GLOBALS = `
  import * as timers from "node:timers";
  const real = (holder, name) => holder[name].clock?.["_" + name] ?? holder[name];
  export const setTimeout = real(timers, "setTimeout");
  export const clearTimeout = real(timers, "clearTimeout");
  export const setInterval = real(timers, "setInterval");
  export const clearInterval = real(timers, "clearInterval");
  export const setImmediate = real(timers, "setImmediate");
  export const clearImmediate = real(timers, "clearImmediate");
  export const queueMicrotask = real(globalThis, "queueMicrotask");
  const nextTick = real(process, "nextTick");
  export { nextTick as "process.nextTick" };`;

const PROMISES = `
  const promises = require("timers/promises");
  const faked = require("timers").setImmediate.clock?.timersPromisesModuleMethods ?? [];
  const real = (name) => faked.find(({ methodName }) => methodName === name)?.original ?? promises[name];
  export const setTimeout = real("setTimeout");
  export const setImmediate = real("setImmediate");`;

export const realTimersPlugin = {
  name: "real-timers",
  setup(builder) {
    builder.initialOptions.inject = ["real-timers"];
    builder.onResolve({ filter: /^(real-timers|node:timers\/promises)$/ }, ({ path }) => ({
      path,
      namespace: "real-timers",
    }));
    builder.onLoad({ filter: /./, namespace: "real-timers" }, ({ path }) => ({
      contents: path === "real-timers" ? GLOBALS : PROMISES,
    }));
  },
};
