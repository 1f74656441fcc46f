import { useEditor } from "./editor";

const AVERAGE = `export function average(values: number[]) {
  console.log("adding up");
  return values.reduce((sum, value) => sum + value) / values.length;
}`;

const LONG = `import { Checkpointable, JobEnvironment } from "troupe";
export class Long extends Checkpointable {
  state = { starts: 0 };
  async run() {
    new JobEnvironment().reportProgress(0.5, "halfway");
    if (++this.state.starts === 1) await new Promise(() => setInterval(() => {}, 1000));
    return this.state.starts;
  }
}`;

const fit = (isMended: boolean) => `import { step } from "troupe";
export async function fit({ rate, depth }) {
  await step("prepare", () => 1);
  console.log("fitting ${isMended ? "well" : "badly"}");
  if (depth === 4 && !${isMended}) throw new RangeError("too deep");
  return rate * depth;
}`;

describe("running jobs in the editor", () => {
  const open = useEditor();

  it("show their progress, result and log, turn green when retried, and go on from a checkpoint after a timeout", async () => {
    const { window, project } = await open({
      "average.ts": AVERAGE,
      "long.ts": LONG,
      "fit.ts": fit(false),
      "troupe.json": "{}",
    });
    await window.openSidebar();
    await window.waitForStatus(/healthy/);
    await project.json("job", "run", "long.ts:Long", "--timeout-min", "0.2", "--detach");
    await window.row(/^job-1 Long, running.* 50% · halfway/).waitFor();

    await window.command("Troupe: Run Job");
    await window.pick("Run Job", "average");
    await window.answer("average(values", "[[10, 20]]");
    await window.notification("average returned 15").waitFor();
    await window.rowAction(/^job-2 average, done/, "Show Logs");
    await window.outputLine(/^adding\sup$/).waitFor();

    await window.command("Troupe: Run Sweep");
    await window.pick("Run Sweep", "fit");
    await window.pick("Run Sweep", "A grid…");
    await window.answer("The grid", '{"rate": []}');
    await window.answer('"rate" has no values', '{"rate": [1, 2], "depth": [2, 4]}');
    await window.notification("job-3 has ended").getByRole("button", { name: "Retry Failed" }).waitFor();
    await window.tidy();
    await window.rowAction(/^1: .*, failed/, "Show Logs");
    await window.outputLine(/^fitting\sbadly$/).waitFor();
    await window.clickRow(/^1: .*, failed/);
    await window.waitForBadge(0);
    await window.screenshot("before a retry");

    await window.rowAction(/^3: .*, failed/, "Retry Failed");
    await window.row(/^3: .*, failed.* attempt 2/).waitFor();
    await window.waitForBadge(1);
    project.write({ "fit.ts": fit(true) });
    await window.rowAction(/^job-3 fit/, "Retry Failed");
    await window.notification("job-3 has ended: 4 of 4 done · 2 retried").waitFor();
    await window.row(/^3: .*, done.* 1 step done · attempt 3 · → 8/).waitFor();
    await window.waitForBadge(0);
    await window.outputLine(/^fitting\swell$/).waitFor();
    await window.editorWith(/This\sis\sattempt\s1\sof\sjob-3_1/).waitFor();
    await window.lens("4 of 4 done").waitFor();
    await window
      .row(/^3: .*, done/)
      .locator(".monaco-tl-twistie")
      .click();
    await window.row(/^prepare, done · kept from an earlier attempt/).waitFor();
    await window.clickRow(/^Attempt 2, failed/);
    await window.editorWith(/This\sis\sattempt\s2\sof\sjob-3_3.*too\sdeep/).waitFor();
    await window.screenshot("after a retry");

    await window.row(/^job-1 Long, done.* attempt 2 · → 2/).waitFor();
  });
});
