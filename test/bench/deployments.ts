import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { until } from "../support/wait";
import { launchRayCase, ray, rayCase } from "./peers";
import { benchProject, type Case, type Contender, onTroupe, timeMs } from "./row";

const text = async (url: string) => (await fetch(url)).text();

/** Requests a second, as `wrk` counts them in two seconds. It checks statuses, and one reply is checked in full. */
async function wrk(url: string, connections: number, reply = "hello") {
  assert.equal(await text(url), reply);
  const { stdout } = await promisify(execFile)("wrk", ["-t1", `-c${connections}`, "-d2s", url]).catch((cause) => {
    throw new Error('The HTTP rows need wrk: "apt-get install wrk".', { cause });
  });
  assert.doesNotMatch(stdout, /Non-2xx|Socket errors/);
  return Number(/Requests\/sec:\s+([\d.]+)/.exec(stdout)![1]);
}

/** A contender that runs a server under plain Node. The server prints its URL. */
function alone(file: string, sample: (url: string) => Promise<number>) {
  return async (): Promise<Contender> => {
    const project = benchProject();
    const { child, output } = project.startNode([file]);
    const url = await until(() => output.stdout.trim());
    const end = async () => {
      child.kill();
      await project[Symbol.asyncDispose]();
    };
    return { sample: () => sample(url), [Symbol.asyncDispose]: end };
  };
}

const wrkExpress = (url: string) => wrk(`${url}/users/7`, 32, '{"id":"7","name":"Ada"}');

function http(id: string, title: string, connections: number, overRay: number, ...overNode: number[]): Case {
  const troupe = onTroupe(async ({ deployments }) => {
    const url = await deployments.url(await deployments.deploy("hello.ts:Hello"));
    return () => wrk(url, connections);
  });
  const start = alone("plain-server.cjs", (url) => wrk(url, connections));
  const serve = async (): Promise<Contender> => {
    const driver = launchRayCase("http");
    let url: string;
    return { ...driver, sample: async () => wrk((url ??= await driver.ask()), connections) };
  };
  return {
    rows: [{ id, title, unit: "/s" }],
    troupe,
    peers: [ray([overRay], serve), { name: "node:http", start, targets: overNode }],
  };
}

export const DEPLOYMENT_CASES: Case[] = [
  http("http", "HTTP no-op, 32 connections", 32, 30, 0.4),
  http("http-1", "HTTP no-op, 1 connection", 1, 15),
  {
    rows: [{ id: "express", title: "An unchanged Express 5 JSON route, 32 connections", unit: "/s" }],
    peers: [{ name: "The app alone", start: alone("express-app.mjs", wrkExpress), targets: [0.85] }],
    troupe: onTroupe(async ({ deployments }) => {
      const { origin } = new URL(await deployments.url(await deployments.deploy("express-app.mjs", { route: "/" })));
      return () => wrkExpress(origin);
    }),
  },
  {
    rows: [{ id: "redeploy", title: "Deploy changed code → new reply", unit: "ms" }],
    peers: [rayCase(8, "redeploy")],
    troupe: onTroupe(async ({ deployments }, project) => {
      const url = await deployments.url(await deployments.deploy("hello.ts:Hello"));
      const source = project.read("hello.ts");
      let version = 0;
      return async () => {
        await sleep(400);
        project.write({ "hello.ts": source.replace('"hello"', `"${++version}"`) });
        return timeMs(async () => {
          await deployments.deploy("hello.ts:Hello");
          assert.equal(await text(url), String(version));
        });
      };
    }),
  },
  {
    rows: [{ id: "recovery", title: "kill -9 the only replica → next reply", unit: "ms" }],
    peers: [rayCase(20, "recovery")],
    troupe: onTroupe(async ({ deployments }) => {
      const url = await deployments.url(await deployments.deploy("hello.ts:Hello"));
      return async () => {
        // Long enough that the kills do not count as a crash loop.
        await sleep(2200);
        const { pid } = (await deployments.status("Hello")).deployments[0]!.replicas[0]!;
        return timeMs(async () => {
          process.kill(pid!, "SIGKILL");
          for (let tries = 0; (await text(url)) !== "hello"; tries++) assert.ok(tries < 1000);
        });
      };
    }),
  },
];
