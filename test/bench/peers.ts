import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Piscina } from "piscina";
import { launchRay } from "../support/engines";
import { scratchFolder } from "../support/project";
import { hasPython, PYTHON } from "../support/python";
import type { Contender, Peer } from "./row";

export type Call = (value: unknown) => Promise<any>;

export function piscina(options: object, target: number | undefined, measure: (call: Call) => Promise<number>): Peer {
  const start = async (): Promise<Contender> => {
    const pool = new Piscina({
      filename: join(__dirname, "project", "piscina-work.cjs"),
      minThreads: 1,
      maxThreads: 1,
      ...options,
    });
    return { sample: () => measure((value) => pool.run(value)), [Symbol.asyncDispose]: () => pool.destroy() };
  };
  return { name: "Piscina", start, targets: target === undefined ? [] : [target] };
}

const lackings = new Map<string, string | undefined>();

function lacking(...modules: string[]) {
  if (lackings.has(String(modules))) return lackings.get(String(modules));
  const probe = `import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, ${JSON.stringify(modules)})))`;
  const isThere = hasPython() && spawnSync(PYTHON, ["-c", probe]).status === 0;
  return lackings.set(String(modules), isThere ? undefined : "not installed").get(String(modules));
}

/** Starts one case of `peers.py`. Each `ask` has it take one step, and gives what it answers. */
function python(name: string, args: string[], options: { env?: NodeJS.ProcessEnv; cwd: string }) {
  const child = spawn(PYTHON, [join(__dirname, "peers.py"), name, ...args], options);
  let errors = "";
  child.stderr.on("data", (text) => (errors = (errors + text).slice(-4000)));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const ask = async (): Promise<any> => {
    child.stdin.write("\n");
    for (;;) {
      const { value, done } = await lines.next();
      assert.ok(!done, `The peer's case ${name} failed:\n${errors}`);
      if (value.startsWith("answer ")) return JSON.parse(value.slice("answer ".length));
    }
  };
  return { child, ask };
}

/** Ray on all of this machine's CPUs, and a driver for one case. */
export function launchRayCase(name: string, ...args: string[]) {
  const ray = launchRay({ isBare: true });
  const { child, ask } = python(name, args, { env: ray.env, cwd: ray.daemons.folder.path });
  ray.daemons.adopt(child);
  return {
    ask,
    pids: () => ray.daemons.pids(),
    driverPid: child.pid!,
    [Symbol.asyncDispose]: () => ray.daemons.stop(),
  };
}

export function ray(targets: number[], start: Peer["start"]): Peer {
  const missing =
    lacking("ray", "fastapi", "pyarrow") ??
    (process.env.TROUPE_TEST_ISOLATED ? undefined : "needs root, for a network of its own");
  return { name: "Ray", start, targets, missing };
}

/** A case whose every step gives a sample. */
export function rayCase(target: number, name: string, ...args: string[]): Peer {
  return ray([target], async () => {
    const driver = launchRayCase(name, ...args);
    return { ...driver, sample: driver.ask };
  });
}

/** A case that needs no cluster. */
export function pythonCase(name: string, ...args: string[]) {
  return async (): Promise<Contender> => {
    const folder = scratchFolder();
    const { child, ask } = python(name, args, { cwd: folder.path });
    return { sample: ask, [Symbol.asyncDispose]: async () => void (child.kill() && folder[Symbol.dispose]()) };
  };
}

export function submitit(target: number): Peer {
  return { name: "submitit", start: pythonCase("job"), targets: [target], missing: lacking("submitit") };
}
