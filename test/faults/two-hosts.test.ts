import assert from "node:assert/strict";
import { readdirSync, utimesSync } from "node:fs";
import { stageHost } from "../support/hosts";
import { isAlive } from "../support/processes";
import { CLI, Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { until } from "../support/wait";

/** Adds to an actor's total until a call fails, and prints each total that was acknowledged. */
const WRITER = `import { connect } from "troupe";
const counter = await (await connect()).actors.get(process.argv.at(-1));
for (;;) console.log(await counter.add(1));`;

const FOREVER = `import { writeFileSync } from "node:fs";
export default function () {
  writeFileSync("job.pid", String(process.pid));
  return new Promise(() => setInterval(() => {}, 1000));
}`;

type Host = Awaited<ReturnType<typeof stageHost>>;

async function cli(host: Host, ...args: string[]) {
  const { stdout, code } = await host.startNode(CLI, "--json", ...args).ended;
  return { code, value: JSON.parse(stdout) };
}

async function succeed(host: Host, ...args: string[]) {
  const { code, value } = await cli(host, ...args);
  assert.equal(code, 0, JSON.stringify(value));
  return value;
}

/** Makes the heartbeat of a frozen runtime look a minute old. The unit tests cover the time that this saves. */
function ageHeartbeat(project: Project) {
  const past = new Date(Date.now() - 60_000);
  const claims = readdirSync(project.path(".troupe", "lock")).filter((name) => name.endsWith(".json"));
  for (const name of claims) utimesSync(project.path(".troupe", "lock", name), past, past);
}

/** Freezes processes, and thaws them at the end of the block if the test has not. */
function freeze(...pids: number[]) {
  for (const pid of pids) process.kill(pid, "SIGSTOP");
  const thaw = () => {
    for (const pid of pids.filter(isAlive)) process.kill(pid, "SIGCONT");
  };
  return { thaw, [Symbol.dispose]: thaw };
}

describe("two hosts on one folder", () => {
  it("lets one of them write at a time, and loses no acknowledged write when the other takes over", async () => {
    await using project = new Project({ "counter.ts": COUNTER, "writer.ts": WRITER, "forever.ts": FOREVER });
    await using first = await stageHost("first", project.root);
    await using second = await stageHost("second", project.root);
    const names = ["running", "frozen"];
    for (const name of names) {
      await succeed(first, "actor", "register", "counter.ts:Counter", "--name", name, "--durable");
    }
    const runtimePid = project.runtime.pid;

    const refusal = `on host "first" (process ${runtimePid})`;
    for (const command of [["status"], ["stop"], ["start", "--foreground"], ["actor", "call", "frozen", "add", "1"]]) {
      const { code, message } = (await cli(second, ...command)).value.error;
      assert.deepEqual([code, message.includes(refusal)], ["WORKSPACE_IN_USE", true], message);
    }
    const doctor = await cli(second, "doctor");
    assert.deepEqual([doctor.code, doctor.value.checks[1].detail.includes(refusal)], [1, true]);

    // One worker and a job go on while their runtime is frozen. The other worker is frozen in the midst of its writes.
    await succeed(first, "job", "run", "forever.ts", "--detach");
    const jobPid = Number(await project.untilWritten("job.pid"));
    const runningPid = await succeed(first, "actor", "call", "running", "pid");
    const frozenPid = await succeed(first, "actor", "call", "frozen", "pid");
    const writers = names.map((name) => first.startNode(CLI, "run", "writer.ts", name));
    using _ = { [Symbol.dispose]: () => writers.forEach(({ child }) => child.kill()) };
    await until(() => writers.every(({ output }) => output.stdout.includes("\n")));
    using frozen = freeze(runtimePid, frozenPid);
    await until(async () => {
      ageHeartbeat(project);
      return (await cli(second, "start")).code === 0;
    });
    const successorPid = project.runtime.pid;
    await until(() => !isAlive(runningPid) && !isAlive(jobPid));
    const totals = await Promise.all(names.map((name) => succeed(second, "actor", "call", name, "add", "1000000")));

    frozen.thaw();
    await until(() => !isAlive(runtimePid) && !isAlive(frozenPid));
    for (const [index, { ended }] of writers.entries()) {
      const acknowledged = Number((await ended).stdout.trim().split("\n").at(-1));
      assert.ok([0, 1].includes(totals[index] - 1_000_000 - acknowledged), `${totals[index]} after ${acknowledged}`);
    }
    assert.equal(project.runtime.pid, successorPid);
    assert.match(project.read(".troupe/logs/runtime.log"), /Took over from the runtime on host "first"/);
    assert.match((await cli(first, "status")).value.error.message, /on host "second"/);

    // Neither an orderly stop on another host nor a crash on this one makes anybody wait.
    await succeed(second, "stop");
    await succeed(first, "start");
    await project.killRuntime();
    for (const [index, name] of names.entries()) {
      assert.equal(await succeed(first, "actor", "call", name, "add", "0"), totals[index]);
    }
    await succeed(first, "stop");
  });
});
