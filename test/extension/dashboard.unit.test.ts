import assert from "node:assert/strict";
import { cardsOf } from "../../extension/dashboard/cards";
import { DashboardFeed } from "../../extension/dashboard/dashboard-feed";
import { stripsOf } from "../../extension/dashboard/strips";
import { actorTable, jobTable } from "../../extension/dashboard/tables";
import { FIRST_VIEW } from "../../runtime/contracts/dashboard/tables";
import { groupJobs } from "../../runtime/views/jobs";
import { range } from "../support/rows";

const job = (number: number, facts = {}): any => ({
  id: `job-${number}`,
  array: null,
  target: "fit.ts:fit",
  state: "DONE",
  message: "",
  startedAtMs: number,
  endedAtMs: 2 * number,
  ...facts,
});

const actor = (name: string, facts = {}): any => ({
  id: name,
  name,
  namespace: "default",
  state: "ALIVE",
  message: "",
  restarts: 0,
  failedAlarms: { count: 0, latest: [] },
  ...facts,
});

describe("what the dashboard is sent", () => {
  const jobs = [job(1, { state: "FAILED", message: "RangeError: too big" }), ...range(2, 3001).map((n) => job(n))];

  it("has the one failure among thousands of jobs first, and then the latest", () => {
    const { lines, total } = jobTable(jobs, FIRST_VIEW, 0);
    assert.deepEqual([lines.length, total], [FIRST_VIEW.limit, 3000]);
    assert.deepEqual([lines[0]?.problem, lines[1]?.name], ["RangeError: too big", "job-3000"]);
  });

  it("has an error of several lines in one, and only once", () => {
    const message = 'it threw ZodError: [\n  { "path": "n" }\n] (fit.ts:1:2)';
    const { lines } = jobTable([job(1, { state: "FAILED", message })], FIRST_VIEW, 0);
    assert.equal(lines[0]?.problem, 'it threw ZodError: [ { "path": "n" } ] (fit.ts:1:2)');
  });

  it("sorts all jobs and not only those shown, and counts the trouble that is left out", () => {
    const { lines, troubleLeftOut } = jobTable(jobs, { order: { key: "time", sign: -1 }, limit: 2 }, 0);
    assert.deepEqual([lines.map(({ durationMs }) => durationMs), troubleLeftOut], [[3000, 2999], 1]);
  });

  it("orders actors by their need of attention, and never calls an impaired one alive", () => {
    const actors = [
      actor("fine"),
      actor("outdated", { isOutdated: true }),
      actor("restarted", { restarts: 2, lastCrash: "its process was killed by SIGKILL" }),
      actor("hung", { impairment: { kind: "UNRESPONSIVE", message: "it does not answer." } }),
      actor("dead", { state: "DEAD", message: "its constructor threw" }),
    ];
    const status: any = { runtime: { warnings: [] }, applications: [], batchers: [], schedules: [], actors };
    assert.deepEqual(
      actorTable(status, FIRST_VIEW).lines.map(({ state, problem, notes }) => `${state} ${problem}${notes}`),
      [
        "DEAD its constructor threw",
        "UNRESPONSIVE it does not answer.",
        "ALIVE outdated code",
        "ALIVE last crash: SIGKILL",
        "ALIVE ",
      ],
    );
  });

  it("keeps a sweep whole on the timeline, whatever has run since", () => {
    const members = (id: string) => range(0, 9).map((index) => job(index, { array: { id, index } }));
    const groups = groupJobs([...["a", "b", "c", "d", "e"].flatMap(members), ...jobs]).reverse();
    assert.deepEqual(
      stripsOf(groups, groups.at(-1)).map(({ id, bars, startedCount }) => `${id} ${bars.length}/${startedCount}`),
      ["singles 300/3000", "e 9/9", "d 9/9", "c 9/9", "a 9/9"],
    );
  });

  it("offers to start the runtime only if it is stopped", async () => {
    const remedyIn = async (state: object) => {
      const posted: any[] = [];
      await new DashboardFeed({ state, current: {} } as any).update({} as any, (message) => posted.push(message));
      return posted[0].remedy;
    };
    assert.equal(await remedyIn({ kind: "stopped" }), "start");
    assert.equal(await remedyIn({ kind: "starting" }), undefined);
    assert.equal(await remedyIn({ kind: "disconnected", reason: "It keeps crashing." }), "restart");
    assert.equal(await remedyIn({ kind: "disconnected", reason: "It does not answer.", isFrozen: true }), undefined);
    // No frame can be made of this status.
    assert.equal(await remedyIn({ kind: "connected", status: {} }), "logs");
  });

  it("keeps the card of a failed pipeline, whatever has run since", () => {
    const pipelines = ["FAILED", "DONE", "DONE", "DONE"].map((state, id) => ({ id, state, failedRows: 0 }));
    const cards = cardsOf({ applications: [], batchers: [], pipelines } as any);
    assert.deepEqual([cards.pipelines.map(({ id }) => id), cards.olderPipelineCount], [[3, 2, 0], 1]);
  });
});
