import assert from "node:assert/strict";
import { Timetable } from "../../../runtime/server/schedules/timetable";
import { failureOf } from "../../support/wait";

/** The next times, in UTC, as "day hour:minute". */
async function timesOf(cron: string, timeZone: string, from: string, amount: number) {
  let atMs = Date.parse(from);
  const timetable = await Timetable.of(cron, timeZone, atMs);
  return Array.from({ length: amount }, () => {
    atMs = timetable.nextAfter(atMs)!;
    return new Date(atMs).toISOString().slice(8, 19).replace("T", " ").replace(/:00$/, "");
  });
}

// In Oslo, 02:00 becomes 03:00 on 31 March 2030, and 03:00 becomes 02:00 on 27 October, both at 01:00 UTC.
const SPRING = "2030-03-30T22:10Z";
const AUTUMN = "2030-10-26T22:10Z";

const CASES: [behaviour: string, cron: string, from: string, times: string[], timeZone?: string][] = [
  ["runs a skipped time of a list", "30 2,14 * * *", SPRING, ["31 01:00", "31 12:30", "01 00:30"]],
  ["runs the skipped times of a step once", "*/30 2 * * *", SPRING, ["31 01:00", "01 00:00", "01 00:30"]],
  ["runs a skipped time and the one after it once", "0 2,3 * * *", SPRING, ["31 01:00", "01 00:00"]],
  ["runs the repeated times of a step once", "*/30 2 * * *", AUTUMN, ["27 00:00", "27 00:30", "28 01:00"]],
  ["runs every other hour without a double", "0 */2 * * *", AUTUMN, ["27 00:00", "27 03:00"]],
  ["keeps an hourly rhythm in spring", "@hourly", SPRING, ["30 23:00", "31 00:00", "31 01:00", "31 02:00"]],
  ["keeps an hourly rhythm that is a range", "0 0-23 * * *", AUTUMN, ["26 23:00", "27 00:00", "27 01:00", "27 02:00"]],
  ["runs a skipped midnight", "@daily", "2030-09-07T12:00Z", ["08 04:00", "09 03:00"], "America/Santiago"],
  [
    "follows a change of half an hour",
    "15 2 * * *",
    "2030-10-05T00:00Z",
    ["05 15:30", "06 15:15"],
    "Australia/Lord_Howe",
  ],
  ["takes the seconds from a sixth field in front", "*/20 5 3 * * *", SPRING, ["31 03:05", "31 03:05:20"], "UTC"],
  ["takes a step from a number", "5/30 * * * *", SPRING, ["30 22:35", "30 23:05"], "UTC"],
  [
    "takes names, and either of two kinds of day",
    " 0  9 2 * mon ",
    SPRING,
    ["01 09:00", "02 09:00", "08 09:00"],
    "UTC",
  ],
  ["takes the last day of a month", "0 9 L * *", SPRING, ["31 09:00", "30 09:00"], "UTC"],
  ["waits for a leap day", "0 0 29 2 *", SPRING, ["29 00:00"], "UTC"],
];

const REFUSALS: [cron: string, message: RegExp][] = [
  ["61 * * * *", /"61 \* \* \* \*" is not a cron expression: its minute cannot be "61"\. Give the minute/],
  ["0 3 * * FOO", /its day of the week cannot be "FOO"/],
  ["*/0 * * * *", /its minute cannot be "\*\/0"/],
  ["0 3 * *", /it needs 5 or 6 fields, and has 4/],
  ["0 0 3 * * * 2031", /and has 7/],
  ["@reboot", /the short forms are @hourly/],
  ["2031-01-01T00:00:00", /and has 1/],
  ["0 3:00 * * *", /its hour cannot be "3:00"/],
  ["0 0 30 2 *", /names a day that never comes/],
];

describe("a schedule's timetable", () => {
  for (const [behaviour, cron, from, times, timeZone = "Europe/Oslo"] of CASES) {
    it(behaviour, async () => assert.deepEqual(await timesOf(cron, timeZone, from, times.length), times));
  }

  it("does not give a repeated time to one who asks in the repeated hour", async () => {
    assert.deepEqual(await timesOf("30 2 * * *", "Europe/Oslo", "2030-10-27T01:10Z", 1), ["28 01:30"]);
  });

  it("refuses what is no expression or never comes, and names the field", async () => {
    for (const [cron, message] of REFUSALS) {
      const error = await failureOf(Timetable.of(cron, "UTC", Date.parse(SPRING)));
      assert.equal(error.code, "INVALID_CONFIG");
      assert.match(error.message, message);
    }
  });
});
