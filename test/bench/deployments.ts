import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { launchRayCase, ray, rayCase } from "./peers";
import { type Case, type Contender, onTroupe, timeMs } from "./row";
import { alone, runWrk } from "./servers";

const text = async (url: string) => (await fetch(url)).text();

/** Requests a second, as `wrk` counts them in two seconds. It checks statuses, and one reply is checked in full. */
async function wrk(url: string, connections: number, reply = "hello") {
  assert.equal(await text(url), reply);
  return (await runWrk(url, connections)).perS;
}

const wrkExpress = (url: string) => wrk(`${url}/users/7`, 32, '{"id":"7","name":"Ada"}');

function http(id: string, title: string, connections: number, overRay: number, ...overNode: number[]): Case {
  const troupe = onTroupe(async ({ deployments }) => {
    const url = await deployments.url(await deployments.deploy("hello.ts:Hello"));
    return () => wrk(url, connections);
  });
  const start = alone("plain-server.cjs", (url) => () => wrk(url, connections));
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
    peers: [
      { name: "The app alone", start: alone("express-app.mjs", (url) => () => wrkExpress(url)), targets: [0.85] },
    ],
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
