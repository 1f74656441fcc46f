import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import type { Clock, Timer } from "../../runtime/base/clock";
import { WATCH_MS } from "../../runtime/server/lock/judge-claim";
import type { LocalSystem } from "../../runtime/server/lock/local-system";
import { WorkspaceLock } from "../../runtime/server/lock/workspace-lock";
import { writeFileAtomic, writeFileAtomicSync } from "../../runtime/storage/atomic-file";
import { Journal } from "../../runtime/storage/journal";
import { type HostIdentity, thisHost } from "../../runtime/storage/lock/host-identity";
import { refuseIfHeldElsewhere } from "../../runtime/storage/lock/in-use";
import { LEASE_MS, setLeaseOfProcess } from "../../runtime/storage/lock/lease";
import { LockFolder } from "../../runtime/storage/lock/lock-folder";
import { Workspace } from "../../runtime/storage/workspace";
import { TestClock } from "../support/clock";
import { scratchFolder } from "../support/scratch-folder";

const HOUR_MS = 3_600_000;
const A: HostIdentity = {
  name: "a",
  platform: "linux",
  machineId: "machine-a",
  bootId: "boot-a",
  networkNamespace: "net",
  pidNamespace: "pids",
};
const B: HostIdentity = { ...A, name: "b", machineId: "machine-b", bootId: "boot-b" };
const WINDOWS = { ...A, platform: "win32", machineId: "", bootId: "", networkNamespace: "", pidNamespace: "" };
const CONTAINER = { ...A, networkNamespace: "other-net", pidNamespace: "other-pids" };
const REBOOTED = { ...A, bootId: "next-boot" };

/** Stands for the end of a process that has lost the lock. */
class Lost extends Error {}

describe("the lock of a state folder", () => {
  let scratch: ReturnType<typeof scratchFolder>;
  let stateFolder: string;
  let clock: TestClock;
  let hasSockets: boolean;
  let runtimes: StagedRuntime[];
  /** The runtime that has made each socket, by the socket's path. */
  let sockets: Map<string, StagedRuntime>;

  beforeEach(() => {
    scratch = scratchFolder();
    stateFolder = join(scratch.path, ".troupe");
    clock = new TestClock();
    hasSockets = true;
    runtimes = [];
    sockets = new Map();
  });

  afterEach(() => {
    setLeaseOfProcess(undefined);
    scratch[Symbol.dispose]();
  });

  /** A runtime's process, as far as the lock can tell. The files are real. */
  class StagedRuntime {
    readonly pid = 100 + runtimes.length;
    life: "running" | "frozen" | "ended" = "running";
    /** What has come of its start: "holds", "taken", "lost" or an error's code. */
    outcome = "starting";
    message = "";
    lock: WorkspaceLock | undefined;
    /** How far the time of day is ahead, as it is after a sleep that the monotonic clock did not count. */
    skewMs = 0;

    constructor(
      public host: HostIdentity,
      { path = stateFolder, uptimeMs = 24 * HOUR_MS } = {},
    ) {
      runtimes.push(this);
      const context = { folder: new LockFolder(path), system: this.#system(path, uptimeMs), clock: this.#clock() };
      WorkspaceLock.acquire(context, () => this.#lose()).then(
        (lock) => {
          this.lock = lock;
          this.outcome = lock ? "holds" : "taken";
        },
        (error) => {
          this.outcome = error.code;
          this.message = error.message;
        },
      );
    }

    #lose(): never {
      this.outcome = "lost";
      this.life = "ended";
      throw new Lost();
    }

    #clock(): Clock {
      const every = (periodMs: number, callback: () => void): Timer =>
        clock.every(periodMs, () => {
          try {
            if (this.life === "running") callback();
          } catch (error) {
            if (!(error instanceof Lost)) throw error;
          }
        });
      return {
        epochMs: () => clock.epochMs() + this.skewMs,
        monotonicMs: () => clock.monotonicMs(),
        after: (delayMs, callback) => clock.after(delayMs, callback),
        every,
      };
    }

    #system(path: string, uptimeMs: number): LocalSystem {
      const isLiveHere = (other: StagedRuntime) => other.life !== "ended" && other.host.bootId === this.host.bootId;
      return {
        pid: this.pid,
        host: () => this.host,
        uptimeMs: () => uptimeMs,
        hasEnded: (pid) => !runtimes.some((other) => other.pid === pid && isLiveHere(other)),
        listen: async (number) => {
          if (hasSockets) sockets.set(join(path, String(number)), this);
          return true;
        },
        trySocket: async (number) => {
          const maker = sockets.get(join(path, String(number)));
          if (!maker) return "absent";
          return isLiveHere(maker) ? "connects" : "refuses";
        },
      };
    }
  }

  /** Starts a runtime, and lets no time pass. */
  async function start(...args: ConstructorParameters<typeof StagedRuntime>) {
    const runtime = new StagedRuntime(...args);
    await clock.advance(0);
    return runtime;
  }

  function claimFile() {
    return join(stateFolder, "lock", `${new LockFolder(stateFolder).latest()!.number}.json`);
  }

  /** The disk's clock is the real one, so its time passes by moving the heartbeat's time stamp back. */
  function stampHeartbeat(agoMs: number) {
    const time = new Date(Date.now() - agoMs);
    fs.utimesSync(claimFile(), time, time);
  }

  async function takeOverFrom(holder: StagedRuntime, host = B) {
    holder.life = "frozen";
    stampHeartbeat(31_000);
    const successor = await start(host);
    await clock.advance(WATCH_MS);
    assert.equal(successor.outcome, "holds");
    return successor;
  }

  describe("with its holder on another host", () => {
    const others = {
      "another machine": B,
      "Windows beside WSL": WINDOWS,
      "a container": CONTAINER,
      "a clone": REBOOTED,
    };
    for (const [title, host] of Object.entries(others)) {
      it(`refuses ${title} at once, and names the holder`, async () => {
        const holder = await start(A);
        const other = await start(host);
        assert.equal(other.outcome, "WORKSPACE_IN_USE");
        assert.match(other.message, new RegExp(`on host "a" \\(process ${holder.pid}.*"troupe stop" there`));
      });
    }

    it("is taken over only after 30 s of silence", async () => {
      const holder = await start(A);
      holder.life = "ended";
      stampHeartbeat(20_000);
      assert.match((await start(B)).message, /has been silent for \d+ s\. Try again in \d+ s/);
      const successor = await takeOverFrom(holder);
      assert.deepEqual([successor.lock?.takenFrom?.host.name, successor.lock?.takenFrom?.pid], ["a", holder.pid]);
    });

    it("is free at once after an orderly stop", async () => {
      (await start(A)).lock?.release();
      const next = await start(B);
      assert.deepEqual([next.outcome, next.lock?.takenFrom], ["holds", undefined]);
    });

    for (const [title, agoMs] of Object.entries({ old: HOUR_MS, "to come from the future": -HOUR_MS })) {
      it(`stays with a holder that lives, though its heartbeat seems ${title}`, async () => {
        const holder = await start(A);
        stampHeartbeat(agoMs);
        const other = await start(B);
        await clock.advance(2000);
        assert.deepEqual([holder.outcome, other.outcome], ["holds", "WORKSPACE_IN_USE"]);
      });
    }

    it("counts the 30 s itself where the disk's clock is of no use", async () => {
      (await start(A)).life = "ended";
      stampHeartbeat(-HOUR_MS);
      const other = await start(B);
      await clock.advance(29_900);
      assert.equal(other.outcome, "starting");
      await clock.advance(100);
      assert.equal(other.outcome, "holds");
    });

    it("goes to one of many that race on two hosts", async () => {
      (await start(A)).life = "ended";
      stampHeartbeat(HOUR_MS);
      const racers = [B, WINDOWS, B, WINDOWS, B].map((host) => new StagedRuntime(host));
      await clock.advance(60_000);
      const outcomes = racers.map(({ outcome }) => outcome);
      assert.deepEqual(outcomes, ["holds", "WORKSPACE_IN_USE", "taken", "WORKSPACE_IN_USE", "taken"]);
    });

    it("keeps a client from stopping or reaching that runtime", async () => {
      const holder = await start(B);
      assert.throws(() => refuseIfHeldElsewhere(stateFolder), { code: "WORKSPACE_IN_USE" });
      holder.lock?.release();
      refuseIfHeldElsewhere(stateFolder);

      const workspace = new Workspace(scratch.path);
      const isUsable = (machine: HostIdentity | undefined) => {
        fs.writeFileSync(workspace.runtimeFile, JSON.stringify({ url: "ws://127.0.0.1:1", token: "t", machine }));
        return workspace.readLocalAddress() !== undefined;
      };
      const machines = [thisHost(), undefined, B, { ...thisHost(), networkNamespace: "other" }];
      assert.deepEqual(machines.map(isUsable), [true, true, false, false]);
    });
  });

  describe("with its holder on the same host", () => {
    for (const disk of ["with sockets", "without sockets"]) {
      it(`is taken while the holder lives, and free at once when it has crashed, on a disk ${disk}`, async () => {
        hasSockets = disk === "with sockets";
        const holder = await start(A);
        assert.equal((await start(A)).outcome, "taken");
        holder.life = "ended";
        assert.equal((await start(A)).outcome, "holds");
      });
    }

    it("stays with a holder that is frozen, however long", async () => {
      (await start(A)).life = "frozen";
      stampHeartbeat(HOUR_MS);
      assert.equal((await start(A)).outcome, "taken");
    });

    it("is free at once after a reboot, and after a container's restart", async () => {
      (await start(A)).life = "ended";
      const restarted = await start(CONTAINER);
      assert.equal(restarted.outcome, "holds");
      restarted.life = "ended";
      stampHeartbeat(15_000);
      assert.equal((await start(REBOOTED, { uptimeMs: 5000 })).outcome, "holds");
    });

    it("follows a host that is renamed", async () => {
      const holder = await start(A);
      holder.host = { ...A, name: "at-home" };
      await clock.advance(1000);
      holder.life = "ended";
      assert.equal((await start(holder.host)).outcome, "holds");
    });

    it("respects a runtime of the first release, and replaces it when it has gone", async () => {
      const old = await start(A, { path: join(scratch.path, "elsewhere") });
      fs.mkdirSync(join(stateFolder, "lock"), { recursive: true });
      fs.writeFileSync(join(stateFolder, "lock", "7"), "");
      sockets.set(join(stateFolder, "7"), old);
      assert.equal((await start(A)).outcome, "taken");
      old.life = "ended";
      assert.equal((await start(A)).outcome, "holds");
      assert.deepEqual(fs.readdirSync(join(stateFolder, "lock")), ["8.json"]);
    });
  });

  it("is free in a copy of the folder, but not at a second path to it", async () => {
    await start(A);
    for (const host of [A, B]) {
      const copy = join(scratch.path, `copy-${host.name}`);
      fs.cpSync(stateFolder, copy, { recursive: true });
      assert.equal((await start(host, { path: copy })).outcome, "holds");
      const mount = join(scratch.path, `mount-${host.name}`);
      fs.symlinkSync(stateFolder, mount);
      assert.match((await start(host, { path: mount })).message, /in use .* which knows it as .*\.troupe\./);
    }
  });

  it("mends a damaged claim while its holder lives, and replaces it otherwise", async () => {
    const holder = await start(A);
    fs.writeFileSync(claimFile(), "junk");
    const refused = await start(B);
    await clock.advance(2000);
    assert.deepEqual([holder.outcome, refused.outcome], ["holds", "WORKSPACE_IN_USE"]);

    holder.life = "ended";
    fs.writeFileSync(claimFile(), "");
    const next = await start(A);
    await clock.advance(WATCH_MS);
    assert.equal(next.outcome, "holds");
  });

  describe("when its holder thaws", () => {
    const record = (text: string) => Buffer.from(text);
    const recordsOf = (path: string) => {
      const records: string[] = [];
      Journal.open(path, (bytes) => records.push(bytes.toString())).close();
      return records;
    };

    it("lets the holder go on if nobody has taken over", async () => {
      const holder = await start(A);
      setLeaseOfProcess(holder.lock?.lease);
      holder.life = "frozen";
      await clock.advance(HOUR_MS);
      holder.life = "running";
      writeFileAtomicSync(join(stateFolder, "state.json"), "new");
      await clock.advance(1000);
      assert.deepEqual([holder.outcome, (await start(B)).outcome], ["holds", "WORKSPACE_IN_USE"]);
    });

    it("ends a holder that has been replaced, which leaves the new claim alone", async () => {
      const holder = await start(A);
      const successor = await takeOverFrom(holder);
      holder.life = "running";
      await clock.advance(1000);
      holder.lock?.release();
      assert.deepEqual([holder.outcome, successor.outcome], ["lost", "holds"]);
      assert.match((await start(A)).message, /on host "b"/);
    });

    it("ends a holder whose lock was deleted and made anew", async () => {
      const holder = await start(A);
      setLeaseOfProcess(holder.lock?.lease);
      fs.rmSync(join(stateFolder, "lock"), { recursive: true });
      assert.throws(() => writeFileAtomicSync(join(stateFolder, "state.json"), "new"), { code: "STORAGE_FAILED" });
      const successor = await start(B);
      await clock.advance(1000);
      assert.deepEqual([holder.outcome, successor.outcome], ["lost", "holds"]);
    });

    it("lets no write of a replaced holder through", async () => {
      const holder = await start(A);
      setLeaseOfProcess(holder.lock?.lease);
      const path = join(stateFolder, "a.journal");
      const state = join(stateFolder, "state.json");
      const journal = Journal.open(path, () => {});
      journal.append(record("old"));
      await takeOverFrom(holder);
      fs.appendFileSync(path, "TRJ1");
      const before = fs.readFileSync(path);

      assert.throws(() => journal.append(record("late")), Lost);
      assert.throws(() => journal.rewrite((append) => append(record("late"))), Lost);
      assert.throws(() => recordsOf(path), Lost);
      assert.throws(() => writeFileAtomicSync(state, "late"), Lost);
      await assert.rejects(writeFileAtomic(state, "late"), Lost);
      journal.close();
      assert.deepEqual([fs.readFileSync(path), fs.existsSync(state)], [before, false]);
    });

    it("notices a sleep that the monotonic clock has not counted", async () => {
      const holder = await start(A);
      assert.equal(holder.lock?.lease.check().kind, "held");
      new LockFolder(stateFolder).create(2);
      assert.equal(holder.lock?.lease.check().kind, "held");
      holder.skewMs = HOUR_MS;
      assert.throws(() => holder.lock?.lease.check(), Lost);
    });

    it("hands over only when all leases have run out, and cuts off a write that was past its check", async () => {
      const holder = await start(A);
      const path = join(stateFolder, "actors", "a.journal");
      const journal = Journal.open(path, () => {});
      journal.append(record("old"));
      const temporary = join(stateFolder, "state.json.1234.tmp");
      fs.writeFileSync(temporary, "late");
      const handOver = (await takeOverFrom(holder)).lock!.handOver();
      await clock.advance(LEASE_MS);
      journal.append(record("within the lease"));
      await clock.advance(LEASE_MS);
      await handOver;

      journal.append(record("late"));
      journal.close();
      assert.deepEqual([recordsOf(path), fs.existsSync(temporary)], [["old", "within the lease"], false]);
    });
  });
});
