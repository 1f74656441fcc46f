import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  LONGEST_RANGE,
  RANGES,
  type RuntimeEvent,
  SHORTEST_RANGE,
} from "../../../runtime/contracts/dashboard/activity";
import { Archive } from "../../../runtime/server/dashboard/archive";
import { History } from "../../../runtime/server/dashboard/history";
import { KeptEvents, MAX_EVENTS } from "../../../runtime/server/dashboard/kept-events";
import { Recorder } from "../../../runtime/server/dashboard/recorder";
import { END, MAX_POINTS } from "../../../runtime/server/dashboard/tier";
import { TestClock } from "../../support/clock";
import { scratchFolder } from "../../support/scratch-folder";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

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
      return new Map([["web", reading]]);
    };
    const sources = { takeReadings, takeEvents: () => this.events.splice(0), workerTotals: () => this.workerTotals };
    this.#history = new History(this.path, this.clock, (message) => this.log.push(message), start);
    this.#recorder = new Recorder(this.#history, sources, this.clock);
    return this;
  }

  stop() {
    this.#recorder.stop();
    this.#crash = undefined;
  }

  kill() {
    this.clock.cancelAll();
    this.#crash = { pid: this.#pid, atMs: this.clock.epochMs() };
  }

  async serve(requests: number, errors = 0, p99 = 1) {
    this.#next = { counts: { requests, errors }, peaks: { p99 } };
    await this.clock.advance(2000);
  }

  activity(range = SHORTEST_RANGE) {
    return this.#recorder.activity(range, 0, ["web"]);
  }

  samples(range = SHORTEST_RANGE) {
    return this.activity(range).samples[0]![1];
  }

  /** The total of requests and of errors, and the highest latency. */
  figures(range = SHORTEST_RANGE) {
    const all = (key: string) => this.samples(range).map(({ values }) => values[key] ?? 0);
    const total = (key: string) => all(key).reduce((sum, value) => sum + value, 0);
    return [total("requests"), total("errors"), Math.max(0, ...all("p99"))];
  }

  [Symbol.dispose]() {
    this.#history.close();
    this.#folder[Symbol.dispose]();
  }
}

describe("the dashboard's history", () => {
  it("keeps totals and peaks in every range, across a stop and a kill, until they are too old for it", async () => {
    using recording = new Recording().start();
    await recording.serve(100, 3, 5);
    await recording.serve(1, 1, 900);
    recording.stop();
    await recording.start().serve(20);
    recording.events.push({ atMs: recording.clock.epochMs(), kind: "failure", text: "It died." });
    await recording.clock.advance(5000);
    recording.kill();
    recording.start();
    for (const range of RANGES) assert.deepEqual(recording.figures(range), [121, 4, 900], range.label);
    assert.equal(recording.activity().events[0]?.text, "It died.");

    const totalsAfter = async (ms: number) => {
      recording.stop();
      await recording.clock.advance(ms);
      recording.start();
      return RANGES.map((range) => recording.figures(range)[0]);
    };
    assert.deepEqual(await totalsAfter(10 * MINUTE_MS), [0, 121, 121, 121]);
    assert.deepEqual(await totalsAfter(23 * HOUR_MS), [0, 0, 0, 121]);
    assert.deepEqual(await totalsAfter(HOUR_MS), [0, 0, 0, 0]);
  });

  for (const end of ["stop", "kill"] as const) {
    it(`has zeros while the runtime was idle, and a gap after a ${end}`, async () => {
      using recording = new Recording().start();
      await recording.clock.advance(MINUTE_MS);
      recording[end]();
      await recording.clock.advance(MINUTE_MS);
      await recording.start().clock.advance(10_000);
      const samples = recording.samples();
      const gap = samples.findIndex(({ values }) => Object.keys(values).length === 0);
      assert.ok(gap >= 60 && gap <= 61, `The gap began after ${gap} s.`);
      assert.deepEqual([samples[30]!.values.requestsPerS, samples[30]!.values.replicas], [0, 2]);
      const resumed = samples.slice(gap).find(({ values }) => "replicas" in values)!;
      assert.ok(resumed.atMs - samples[gap]!.atMs >= 59_000);
    });
  }

  it("leaves its file alone at the start, and writes nothing while idle, even with a dashboard open", async () => {
    using recording = new Recording().start();
    assert.equal(existsSync(recording.path), false);
    await recording.clock.advance(5000);
    const { size } = statSync(recording.path);
    recording.workerTotals = { cpuPercent: 1 };
    await recording.clock.advance(10 * MINUTE_MS);
    recording.activity();
    await recording.clock.advance(10_000);
    assert.equal(statSync(recording.path).size, size);
  });

  it("is the same after a compaction", async () => {
    using recording = new Recording().start();
    await recording.serve(7, 2, 40);
    recording.workerTotals = { cpuPercent: 1 };
    await recording.clock.advance(20_000);
    const before = recording.samples();
    recording.stop();
    assert.match(readFileSync(recording.path, "latin1"), /"summary"/);
    assert.deepEqual(recording.start().samples().slice(0, before.length), before);
  });

  for (const jumpMs of [-3 * HOUR_MS, -5000, 400 * 24 * HOUR_MS]) {
    it(`loses nothing when the clock jumps by ${jumpMs} ms and back`, async () => {
      using recording = new Recording().start();
      await recording.serve(1);
      recording.clock.offsetMs = jumpMs;
      await recording.serve(10);
      assert.equal(recording.figures()[0], jumpMs < 0 ? 11 : 10);
      recording.clock.offsetMs = 0;
      await recording.serve(100);
      recording.stop();
      recording.start();
      assert.equal(recording.figures(LONGEST_RANGE)[0], 111);
      const times = recording.samples().map(({ atMs }) => atMs);
      assert.ok(times.every((atMs, index) => atMs > (times[index - 1] ?? 0) && atMs <= recording.clock.epochMs()));
    });
  }

  it("keeps what lies before a damaged place, says so, and goes on", async () => {
    using recording = new Recording().start();
    for (const requests of [1, 10, 100]) await recording.serve(requests).then(() => recording.clock.advance(5000));
    recording.stop();
    writeFileSync(
      recording.path,
      readFileSync(recording.path, "latin1").replace('"requests":10,', '"requests":99,'),
      "latin1",
    );
    await recording.start().serve(1000);
    assert.match(recording.activity().warnings.join(), /history is lost, because .*history.journal was damaged/);
    assert.equal(recording.log.length, 1);
    recording.stop();
    assert.deepEqual([recording.start().figures()[0], recording.activity().warnings], [1001, []]);
  });

  it("goes on in memory while its file cannot be written, says so once, and then catches up", async () => {
    using recording = new Recording();
    mkdirSync(recording.path);
    await recording.start().serve(1);
    await recording.clock.advance(2 * MINUTE_MS);
    await recording.serve(10);
    assert.match(recording.activity().warnings.join(), /cannot be saved.*EISDIR/);
    assert.deepEqual([recording.figures()[0], recording.log.length], [11, 1]);
    rmdirSync(recording.path);
    await recording.clock.advance(MINUTE_MS);
    assert.deepEqual(recording.activity().warnings, []);
    recording.kill();
    assert.equal(recording.start().figures()[0], 11);
  });

  const busy = { counts: { requests: 1 }, peaks: {}, levels: { replicas: 1 } };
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
