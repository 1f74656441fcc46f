/** Source files that several suites give to their projects. Tests count on the line numbers. */

export const COUNTER = `export class Counter {
  state = { total: 0 };
  constructor(start = 0) { this.state.total = start; }
  add(n: number) { return (this.state.total += n); }
  echo(value: unknown) { return value; }
  pid() { return process.pid; }
  say(text: string) { console.log(text); console.error("err " + text); }
  fail() { throw Object.assign(new RangeError("out of range", { cause: new Error("the root") }), { code: "E_RANGE", limit: 3 }); }
  hang() { console.log("hanging"); return new Promise(() => {}); }
}
export class Broken {
  constructor() { throw new Error("no database"); }
  fetch() { return "never"; }
}
`;

export const service = (version: string) => `export class Service {
  fetch(request: Request) { return { version: "${version}", pid: process.pid, path: new URL(request.url).pathname }; }
  version() { return "${version}"; }
}
`;

/** Lets user code wait until the test creates a file, so that no test depends on how long anything takes. */
export const GATE = `import { existsSync, writeFileSync } from "node:fs";
export async function gate(name: string) {
  writeFileSync(name + ".reached", String(process.pid));
  while (!existsSync(name + ".open")) await new Promise((resolve) => setTimeout(resolve, 10));
}
`;
