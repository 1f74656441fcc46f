import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, renameSync, rmdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  LONGEST_RANGE,
  RANGES,
  type RuntimeEvent,
  SHORTEST_RANGE,
  WORKERS_SERIES,
} from "../../../runtime/contracts/dashboard/activity";
import { Archive } from "../../../runtime/server/dashboard/archive";
import { History } from "../../../runtime/server/dashboard/history";
import { HistoryFile } from "../../../runtime/server/dashboard/history-file";
import { KeptEvents, MAX_EVENTS } from "../../../runtime/server/dashboard/kept-events";
import { Recorder } from "../../../runtime/server/dashboard/recorder";
import { END, MAX_POINTS, type Reading } from "../../../runtime/server/dashboard/tier";
import { TestClock } from "../../support/clock";
import { scratchFolder } from "../../support/scratch-folder";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const busy = { counts: { requests: 1 }, peaks: {}, levels: { replicas: 1 } };

/** A clock that can be set, and whose timers can all be ended at once, as they are by a kill. */
class MachineClock extends TestClock {
  offsetMs = 0;
  #timers = new Set<{ cancel(): void }>();

  override epochMs() {
    return super.epochMs() + this.offsetMs;
  }

  override after(delayMs: number, callback: () => void) {
    const timer = super.after(delayMs, callback);
    this.#timers.add(timer);
    return timer;
  }

  cancelAll() {
    for (const timer of this.#timers) timer.cancel();
  }
}

/** One deployment, "web", in a project whose runtime can be stopped, killed and started. */
class Recording {
  readonly #folder = scratchFolder();
  readonly path = join(this.#folder.path, "history.journal");
  readonly clock = new MachineClock();
  readonly log: string[] = [];
  readonly events: RuntimeEvent[] = [];
  /** The names of further things that are busy. */
  others: string[] = [];
  workerTotals: Record<string, number> | undefined;
  #pid = 0;
  #crash: { pid: number; atMs: number } | undefined;
  #next = { counts: { requests: 0, errors: 0 }, peaks: {} };
  #recorder!: Recorder;
  #history!: History;

  start() {
    const start = { kind: "start", atMs: this.clock.epochMs(), pid: ++this.#pid, crash: this.#crash } as const;
    const takeReadings = () => {
      const reading = { ...this.#next, levels: { replicas: 2 } };
      this.#next = { counts: { requests: 0, errors: 0 }, peaks: {} };
      return new Map<string, Reading>([["web", reading], ...this.others.map((name) => [name, busy] as const)]);
    };
    const sources = { takeReadings, takeEvents: () => this.events.splice(0), workerTotals: () => this.workerTotals };
    this.#history = new History(this.path, this.clock, (message) => this.log.push(message), start);
    this.#recorder = new Recorder(this.#history, sources, this.clock);
    return this;
  }

  /** Moves time on, and lets the file's work end. */
  async wait(ms: number) {
    await this.#history.settled();
    await this.clock.advance(ms);
    await this.#history.settled();
  }

  async stop() {
    await this.#recorder.stop();
    this.#crash = undefined;
  }

  kill() {
    this.clock.cancelAll();
    this.#crash = { pid: this.#pid, atMs: this.clock.epochMs() };
  }

  async serve(requests: number, errors = 0, p99 = 1) {
    this.#next = { counts: { requests, errors }, peaks: { p99 } };
    await this.wait(2000);
  }

  activity(range = SHORTEST_RANGE, series = "web") {
    return this.#recorder.activity(range, 0, [series]);
  }

  async samples(range = SHORTEST_RANGE) {
    return (await this.activity(range)).samples[0]![1];
  }

  /** The total of requests and of errors, and the highest latency. */
  async figures(range = SHORTEST_RANGE) {
    const samples = await this.samples(range);
    const all = (key: string) => samples.map(({ values }) => values[key] ?? 0);
    const total = (key: string) => all(key).reduce((sum, value) => sum + value, 0);
    return [total("requests"), total("errors"), Math.max(0, ...all("p99"))];
  }

  async [Symbol.asyncDispose]() {
    await this.#history.close();
    this.#folder[Symbol.dispose]();
  }
}

describe("the dashboard's history", () => {
  it("keeps totals and peaks in every range, across a stop and a kill, until they are too old for it", async () => {
    await using recording = new Recording().start();
    await recording.serve(100, 3, 5);
    await recording.serve(1, 1, 900);
    await recording.stop();
    await recording.start().serve(20);
    recording.events.push({ atMs: recording.clock.epochMs(), kind: "failure", text: "It died." });
    await recording.wait(5000);
    recording.kill();
    recording.start();
    for (const range of RANGES) assert.deepEqual(await recording.figures(range), [121, 4, 900], range.label);
    assert.equal((await recording.activity()).events[0]?.text, "It died.");

    const totalsAfter = async (ms: number) => {
      await recording.stop();
      await recording.wait(ms);
      recording.start();
      return Promise.all(RANGES.map(async (range) => (await recording.figures(range))[0]));
    };
    assert.deepEqual(await totalsAfter(10 * MINUTE_MS), [0, 121, 121, 121]);
    assert.deepEqual(await totalsAfter(23 * HOUR_MS), [0, 0, 0, 121]);
    assert.deepEqual(await totalsAfter(HOUR_MS), [0, 0, 0, 0]);
  });

  for (const end of ["stop", "kill"] as const) {
    it(`has zeros while the runtime was idle, and a gap after a ${end}`, async () => {
      await using recording = new Recording().start();
      await recording.wait(MINUTE_MS);
      await recording[end]();
      await recording.wait(MINUTE_MS);
      await recording.start().wait(10_000);
      const samples = await recording.samples();
      const gap = samples.findIndex(({ values }) => Object.keys(values).length === 0);
      assert.ok(gap >= 60 && gap <= 61, `The gap began after ${gap} s.`);
      assert.deepEqual([samples[30]!.values.requestsPerS, samples[30]!.values.replicas], [0, 2]);
      const resumed = samples.slice(gap).find(({ values }) => "replicas" in values)!;
      assert.ok(resumed.atMs - samples[gap]!.atMs >= 59_000);
    });
  }

  it("leaves its file alone at the start, and writes nothing while idle, even with a dashboard open", async () => {
    await using recording = new Recording().start();
    assert.equal(existsSync(recording.path), false);
    await recording.wait(5000);
    const { size } = statSync(recording.path);
    recording.workerTotals = { cpuPercent: 1 };
    await recording.wait(10 * MINUTE_MS);
    await recording.activity();
    await recording.wait(10_000);
    assert.equal(statSync(recording.path).size, size);
  });

  it("is the same after a compaction", async () => {
    await using recording = new Recording().start();
    await recording.serve(7, 2, 40);
    recording.workerTotals = { cpuPercent: 1 };
    await recording.wait(20_000);
    const before = await recording.samples();
    await recording.stop();
    assert.match(readFileSync(recording.path, "latin1"), /"summary"/);
    assert.deepEqual((await recording.start().samples()).slice(0, before.length), before);
  });

  for (const jumpMs of [-3 * HOUR_MS, -5000, 400 * 24 * HOUR_MS]) {
    it(`loses nothing when the clock jumps by ${jumpMs} ms and back`, async () => {
      await using recording = new Recording().start();
      await recording.serve(1);
      await recording.wait(5000);
      recording.clock.offsetMs = jumpMs;
      await recording.serve(10);
      assert.equal((await recording.figures())[0], jumpMs < 0 ? 11 : 10);
      recording.clock.offsetMs = 0;
      await recording.serve(100);
      await recording.stop();
      recording.start();
      assert.equal((await recording.figures(LONGEST_RANGE))[0], 111);
      const times = (await recording.samples()).map(({ atMs }) => atMs);
      assert.ok(times.every((atMs, index) => atMs > (times[index - 1] ?? 0) && atMs <= recording.clock.epochMs()));
    });
  }

  it("keeps what lies before a damaged place, says so, and goes on", async () => {
    await using recording = new Recording().start();
    for (const requests of [1, 10, 100]) await recording.serve(requests).then(() => recording.wait(5000));
    recording.kill();
    writeFileSync(
      recording.path,
      readFileSync(recording.path, "latin1").replace('"requests":10,', '"requests":99,'),
      "latin1",
    );
    await recording.start().serve(1000);
    assert.match(
      (await recording.activity()).warnings.join(),
      /history is lost, because .*history.journal was damaged/,
    );
    assert.equal(recording.log.length, 1);
    await recording.stop();
    assert.deepEqual([(await recording.start().figures())[0], (await recording.activity()).warnings], [1001, []]);
  });

  it("goes on in memory while its file cannot be written, says so once, and then catches up", async () => {
    await using recording = new Recording();
    mkdirSync(recording.path);
    await recording.start().serve(1);
    await recording.wait(2 * MINUTE_MS);
    await recording.serve(10);
    assert.match((await recording.activity()).warnings.join(), /cannot be saved.*EISDIR/);
    assert.deepEqual([(await recording.figures())[0], recording.log.length], [11, 1]);
    rmdirSync(recording.path);
    await recording.wait(MINUTE_MS);
    assert.deepEqual((await recording.activity()).warnings, []);
    recording.kill();
    assert.equal((await recording.start().figures())[0], 11);
  });

  it("joins all that it has in memory to a file that could not be read for a long time", async () => {
    await using recording = new Recording().start();
    await recording.serve(1000);
    await recording.stop();
    renameSync(recording.path, `${recording.path}.away`);
    mkdirSync(recording.path);
    recording.start();
    for (let turn = 0; turn < 700; turn++) await recording.serve(1);
    rmdirSync(recording.path);
    renameSync(`${recording.path}.away`, recording.path);
    await recording.wait(MINUTE_MS);
    assert.equal((await recording.figures(LONGEST_RANGE))[0], 1700);
    recording.kill();
    assert.equal((await recording.start().figures(LONGEST_RANGE))[0], 1700);
  });

  it("neither loses nor doubles what comes while its file is being read or written", async () => {
    await using recording = new Recording().start();
    await recording.serve(1000);
    await recording.stop();
    recording.others = ["other"];
    await recording.start().clock.advance(20_000);
    recording.others = [];
    await recording.wait(5000);
    await recording.wait(5000);
    recording.kill();
    const [[, samples]] = (await recording.start().activity(LONGEST_RANGE, "other")).samples as any;
    assert.deepEqual([samples[0].values.requests, (await recording.figures())[0]], [20, 1000]);
  });

  it("clears its file of what is over a day old at a start, and while it records", async () => {
    await using recording = new Recording().start();
    const isKeptAfter = async (dayPasses: () => Promise<unknown>) => {
      recording.events.push({ atMs: recording.clock.epochMs(), kind: "failure", text: "It died." });
      await recording.wait(5000);
      assert.match(readFileSync(recording.path, "utf8"), /It died/);
      await dayPasses();
      await recording.wait(5000);
      return readFileSync(recording.path, "utf8").includes("It died");
    };
    const restart = async () => {
      recording.kill();
      await recording.wait(25 * HOUR_MS);
      recording.start();
    };
    assert.equal(await isKeptAfter(restart), false);
    const goOn = async () => {
      recording.clock.offsetMs = 24 * HOUR_MS;
      await recording.serve(1);
      await recording.wait(5000);
      await recording.wait(HOUR_MS);
      await recording.serve(1);
    };
    assert.equal(await isKeptAfter(goOn), false);
  });

  it("lets other work run while it reads a long file", async () => {
    using folder = scratchFolder();
    const file = new HistoryFile(join(folder.path, "history.journal"));
    await file.rewrite([1, 2].map((atMs) => ({ kind: "pause", atMs })));
    const order: string[] = [];
    await file.read(() => {
      order.push("entry");
      setImmediate(() => order.push("other work"));
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    });
    assert.deepEqual(order.slice(0, 3), ["entry", "other work", "entry"]);
  });

  it("says so when things that have ended lose their charts for want of room, and spares the workers'", async () => {
    await using recording = new Recording().start();
    recording.workerTotals = { cpuPercent: 1 };
    await recording.wait(2000);
    recording.workerTotals = undefined;
    for (const round of ["first", "second"]) {
      recording.others = Array.from({ length: 100 }, (_, index) => `${round}-${index}`);
      await recording.wait(MINUTE_MS);
    }
    await recording.stop();
    const { warnings, samples } = await recording.start().activity(SHORTEST_RANGE, WORKERS_SERIES);
    assert.match(warnings.join(), /things that had ended or were down have lost their charts/);
    assert.equal(samples[0]![1][0]?.values.cpuPercent, 1);
  });

  const pointsIn = (archive: Archive) => [...archive.tierOf(SHORTEST_RANGE).series.values()].flat().length;

  it("stays bounded however many deployments come and go, at no cost to one that stays", () => {
    const archive = new Archive();
    for (let second = 0; second < 200; second++) {
      const names = (at: number) => Array.from({ length: 50 }, (_, index) => `passing-${at}-${index}`);
      const come = ["web", ...names(second)].map((name) => [name, busy] as const);
      const gone = names(second - 1).map((name) => [name, END] as const);
      archive.apply({ kind: "change", atMs: 1000 * second, readings: [...come, ...gone], events: [] });
    }
    assert.ok(pointsIn(archive) <= MAX_POINTS);
    assert.equal(archive.tierOf(SHORTEST_RANGE).series.get("web")?.length, 200);
  });

  it("shortens a range when too much is busy, and knows where it now begins", () => {
    const archive = new Archive();
    const readings = Array.from({ length: 100 }, (_, index) => [`web-${index}`, busy] as const);
    for (let second = 0; second < 150; second++)
      archive.apply({ kind: "change", atMs: 1000 * second, readings, events: [] });
    const tier = archive.tierOf(SHORTEST_RANGE);
    assert.ok(pointsIn(archive) <= MAX_POINTS && tier.cutAtMs > 0);
    assert.equal(tier.samples("web-0", 0, 149_000)[0]?.atMs, tier.cutAtMs);
  });

  it("does not let a flood of events push out a lone crash", () => {
    const events = new KeptEvents();
    events.add([{ atMs: 1, kind: "failure", text: "The runtime crashed.", row: "runtime" }], 1);
    for (let atMs = 2; atMs < 3 * MAX_EVENTS; atMs++) {
      const lost = { atMs, kind: "restart", text: "A replica was lost.", row: `replica/a#b#${atMs}` } as const;
      events.add([lost, { atMs, kind: "update", text: "Deployed.", row: `deployment/${atMs}` }], atMs);
    }
    assert.ok(events.all.length <= MAX_EVENTS && events.droppedAtMs > 0);
    assert.deepEqual([events.all[0]?.row, events.all.at(-1)?.atMs], ["runtime", 3 * MAX_EVENTS - 1]);
  });
});
