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

describe("running jobs in the editor", () => {
  const open = useEditor();

  it("show their progress, result and log, and a checkpointed one goes on after its timeout", async () => {
    const { window, project } = await open({ "average.ts": AVERAGE, "long.ts": LONG, "troupe.json": "{}" });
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

    await window.row(/^job-1 Long, done.* attempt 2 · → 2/).waitFor();
  });
});
