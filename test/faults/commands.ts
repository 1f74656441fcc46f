// Workloads whose commands are faults of the soak. A command goes on while later faults strike, so it is cut short at
// every point in time. Each must take effect whole or not at all, and "Nothing was changed" must be true.
import assert from "node:assert/strict";
import type { StartWorkload } from "./workloads";

/** Runs a command, and calls `onRefused` if its error says that nothing was changed. */
async function attempt(command: Promise<unknown>, onRefused: () => void) {
  await command.catch((error) => {
    if (error.message.includes("Nothing was changed")) onRefused();
    throw error;
  });
}

const versionedSource = (version: number) => `
  import { appendFileSync } from "node:fs";
  export class Versioned {
    state = { version: 0, calls: 0 };
    onStart() {
      if (this.state.version > ${version}) appendFileSync("mixed.txt", \`Code ${version} met state \${this.state.version}.\\n\`);
      this.state.version = ${version};
    }
    version() { this.state.calls++; return ${version}; }
  }`;

const reloads: StartWorkload = async ({ actors }, project) => {
  let written = 1;
  project.write({ "versioned.ts": versionedSource(written) });
  const actor = await actors.spawn("versioned.ts:Versioned", { name: "versioned", durable: true });
  const member = actors.family("versioned.ts:Versioned", { name: "versions", durable: true }).get("a");
  await member.version!();
  const subjects = Object.entries({ versioned: actor, versions: member }).map(([name, handle]) => ({
    name,
    handle,
    oldest: written,
    refused: new Set<number>(),
  }));

  async function check() {
    for (const subject of subjects) {
      const { name, oldest, refused } = subject;
      const version = await subject.handle.version!();
      assert.ok(version >= oldest, `${name} has gone back from version ${oldest} to ${version}.`);
      assert.ok(!refused.has(version), `${name} runs version ${version}, which was refused.`);
      subject.oldest = Math.max(subject.oldest, version);
    }
    assert.equal(project.has("mixed.txt") ? project.read("mixed.txt") : "", "");
  }
  async function reload() {
    const version = ++written;
    const subject = subjects[version % subjects.length]!;
    project.write({ "versioned.ts": versionedSource(version) });
    await attempt(actors.reload(subject.name), () => subject.refused.add(version));
    subject.oldest = version;
  }
  return { steps: { check }, commands: { "reload an actor": reload }, verify: check };
};

/** Follows a `Ledger` that is reset now and then. Each state that it starts with has an id of its own. */
function resetting(ledger: any, reset: () => Promise<unknown>) {
  const totals = new Map<string, number>();
  const discarded = new Set<string>();
  let possibleResets = 0;
  async function add() {
    const goneBefore = new Set(discarded);
    const totalsBefore = new Map(totals);
    const { id, total } = await ledger.addAndShow();
    assert.ok(!goneBefore.has(id), "A state has come back after its reset.");
    assert.ok(total > (totalsBefore.get(id) ?? 0), "An addition was lost.");
    totals.set(id, Math.max(total, totals.get(id) ?? 0));
    assert.ok(totals.size <= possibleResets + 1, "A state was discarded without a reset.");
    return id;
  }
  async function command() {
    const id = await add();
    possibleResets++;
    await attempt(reset(), () => possibleResets--);
    discarded.add(id);
  }
  return { add, command };
}

const resets: StartWorkload = async ({ actors }) => {
  const ledger = await actors.spawn("work.ts:Ledger", { name: "resettable", durable: true });
  const one = actors.family("work.ts:Ledger", { name: "resettables", durable: true }).get("a");
  const actor = resetting(ledger, () => actors.reset(ledger));
  const member = resetting(one, () => actors.reset(one));
  return {
    steps: { actor: actor.add, member: member.add },
    commands: { "reset an actor": actor.command, "reset a member": member.command },
    verify: () => Promise.all([actor.add(), member.add()]),
  };
};

/** Creates something that is absent, and deletes it at once. What the last command has said of it must still hold. */
function deleting(exists: () => Promise<boolean>, create: () => Promise<unknown>, remove: () => Promise<unknown>) {
  // Absent while a command is unanswered.
  let expected: boolean | undefined = false;
  async function change(command: () => Promise<unknown>, from: boolean) {
    expected = undefined;
    await attempt(command(), () => (expected = from));
    expected = !from;
  }
  return async () => {
    const isThere = await exists();
    assert.equal(isThere, expected ?? isThere, "A command did not do what it said.");
    if (!isThere) await change(create, false);
    await change(remove, true);
  };
}

const deletes: StartWorkload = async (troupe) => {
  const { batchers, deployments } = troupe;
  const batcher = deleting(
    async () => (await batchers.list()).some(({ name }) => name === "scratch"),
    () => batchers.create("scratch", { batchSize: 1 }),
    () => batchers.delete("scratch"),
  );
  const application = deleting(
    async () => (await deployments.status("Scratch")).status !== "NOT_STARTED",
    () => deployments.deploy("work.ts:Service", { name: "Scratch" }),
    () => deployments.delete("Scratch"),
  );
  return {
    steps: {},
    commands: { "delete a batcher": batcher, "delete an application": application },
    verify: () => Promise.all([batcher(), application()]),
  };
};

export const COMMAND_WORKLOADS = { reloads, resets, deletes };
