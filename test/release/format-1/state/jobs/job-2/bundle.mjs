import { createRequire as __troupeRequire } from "node:module"; const require = __troupeRequire(import.meta.url);
var __create = Object.create;
var __defProp = Object.defineProperty;
var __getOwnPropDesc = Object.getOwnPropertyDescriptor;
var __getOwnPropNames = Object.getOwnPropertyNames;
var __getProtoOf = Object.getPrototypeOf;
var __hasOwnProp = Object.prototype.hasOwnProperty;
var __name = (target, value) => __defProp(target, "name", { value, configurable: true });
var __commonJS = (cb, mod) => function __require() {
  try {
    return mod || (0, cb[__getOwnPropNames(cb)[0]])((mod = { exports: {} }).exports, mod), mod.exports;
  } catch (e) {
    throw mod = 0, e;
  }
};
var __export = (target, all) => {
  for (var name in all)
    __defProp(target, name, { get: all[name], enumerable: true });
};
var __copyProps = (to, from, except, desc) => {
  if (from && typeof from === "object" || typeof from === "function") {
    for (let key of __getOwnPropNames(from))
      if (!__hasOwnProp.call(to, key) && key !== except)
        __defProp(to, key, { get: () => from[key], enumerable: !(desc = __getOwnPropDesc(from, key)) || desc.enumerable });
  }
  return to;
};
var __toESM = (mod, isNodeMode, target) => (target = mod != null ? __create(__getProtoOf(mod)) : {}, __copyProps(
  // If the importer is in node compatibility mode or this is not an ESM
  // file that has been converted to a CommonJS file using a Babel-
  // compatible transform (i.e. "__esModule" has not been set), then set
  // "default" to the CommonJS "module.exports" for node compatibility.
  isNodeMode || !mod || !mod.__esModule ? __defProp(target, "default", { value: mod, enumerable: true }) : target,
  mod
));

// sdk:troupe
var require_troupe = __commonJS({
  "sdk:troupe"(exports, module) {
    module.exports = globalThis[/* @__PURE__ */ Symbol.for("troupe.host")].sdk("troupe");
  }
});

// work.ts
var work_exports = {};
__export(work_exports, {
  Greeter: () => Greeter,
  Keeper: () => Keeper,
  Waiter: () => Waiter,
  invert: () => invert
});
var import_troupe = __toESM(require_troupe());
import { existsSync } from "node:fs";

// self:work.ts
var work_default = globalThis[/* @__PURE__ */ Symbol.for("troupe.host")].module("work.ts", () => work_exports);

// work.ts
var Keeper = class {
  constructor(label) {
    this.label = label;
  }
  label;
  static {
    __name(this, "Keeper");
  }
  state = { value: void 0, alarms: [] };
  keep(value) {
    this.state.value = value;
  }
  remind(name, atMs) {
    (0, import_troupe.currentActor)().setAlarm(name, atMs);
  }
  onAlarm(name) {
    this.state.alarms.push(name);
  }
  show() {
    return { label: this.label, ...this.state };
  }
};
var Greeter = class {
  constructor(mark) {
    this.mark = mark;
  }
  mark;
  static {
    __name(this, "Greeter");
  }
  word = "";
  reconfigure({ word }) {
    this.word = word;
  }
  async fetch() {
    const declared = await (await (0, import_troupe.connect)()).actors.get("declared");
    return `${this.word} ${(await declared.show()).label}${this.mark}`;
  }
};
function invert({ n }) {
  const numerator = 1;
  console.log(`inverting ${n}`);
  if (n === 0) throw new RangeError("cannot invert zero");
  return numerator / n;
}
__name(invert, "invert");
var Waiter = class extends import_troupe.Checkpointable {
  static {
    __name(this, "Waiter");
  }
  state = { starts: 0 };
  async run() {
    this.state.starts++;
    console.log("waiting");
    while (!existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 10));
    return this.state.starts;
  }
};
export {
  Greeter,
  Keeper,
  Waiter,
  invert
};
//# sourceMappingURL=bundle.mjs.map
