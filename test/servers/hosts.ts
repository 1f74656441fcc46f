// The three ways in which the contract runs an app. Each has a project of its own, and runs one app at a time.
import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Project } from "../support/project";
import { until } from "../support/wait";
import { appsProject } from "./apps-project";

export interface Host extends AsyncDisposable {
  readonly project: Project;
  /** Runs the app in this file, and gives its origin. */
  start(file: string): Promise<string>;
  /** Asks the app to stop, and waits until its process has ended. */
  stop(): Promise<void>;
}

/** Express puts the stack, and so the project's path, in its error pages unless it is in production. */
const ENV = { NODE_ENV: "production" };

export function plainNode(): Host {
  const project = appsProject();
  let running: ReturnType<Project["startNode"]> | undefined;
  return {
    project,
    async start(file) {
      running = project.startNode([project.path(file)], { env: { ...ENV, PORT: "0" } });
      const { child, output } = running;
      const [, port] = await until(() => {
        assert.equal(child.exitCode, null, output.stdout + output.stderr);
        return /Listening on port (\d+)/.exec(output.stdout);
      });
      return `http://127.0.0.1:${port}`;
    },
    async stop() {
      running?.child.kill("SIGTERM");
      await running?.ended;
      running = undefined;
    },
    [Symbol.asyncDispose]: () => project[Symbol.asyncDispose](),
  };
}

/** Deploys at `/`. The app's own port is taken meanwhile, so an app that really listened would fail. */
export async function troupeRuntime(): Promise<Host> {
  const project = appsProject();
  const { deployments } = await project.connect();
  const occupant = createServer().listen(0, "127.0.0.1");
  await once(occupant, "listening");
  const env = { ...ENV, PORT: String((occupant.address() as AddressInfo).port) };
  return {
    project,
    async start(file) {
      const app = await deployments.deploy(file, { name: "app", route: "/", env });
      return new URL(await deployments.url(app)).origin;
    },
    async stop() {
      if ((await deployments.status("app")).appStatus.status === "NOT_STARTED") return;
      // The command warns of a replica that had to be killed.
      const { code, stderr } = await project.cli("--json", "undeploy", "app");
      assert.deepEqual([code, stderr], [0, ""]);
    },
    async [Symbol.asyncDispose]() {
      occupant.close();
      await project[Symbol.asyncDispose]();
    },
  };
}
