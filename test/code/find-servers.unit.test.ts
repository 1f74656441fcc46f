import assert from "node:assert/strict";
import { findExports } from "../../runtime/code/find-exports";
import { serverLabel } from "../../runtime/views/servers";

describe("finding servers by parsing", () => {
  const EXPRESS = 'import express from "express";';
  const HTTP = 'import http, { createServer } from "node:http";';
  const NEST = 'import { NestFactory } from "@nestjs/core";';
  const HONO = 'import { Hono } from "hono"; import { serve } from "@hono/node-server";';
  const IO = 'import { Server } from "socket.io";';
  const WS = 'import { WebSocketServer } from "ws";';
  const LIBRARY: Record<string, string> = {
    "./factory": `${EXPRESS} export function createApp() { const app = express(); return app; }`,
    "./build": 'const Fastify = require("fastify"); module.exports = { build: async () => Fastify() };',
    "../app": 'var express = require("express"); var app = express(); module.exports = app;',
    "./barrel": 'export * from "./factory"; export { default as app } from "../app";',
    "./listens": `${EXPRESS} export const app = express(); app.listen(3000);`,
    "./start": `${EXPRESS} export async function start() { express().listen(3000); }`,
    "./class": `${EXPRESS} export default class App {
      app; constructor() { this.app = express(); } listen() { this.app.listen(3000); } }`,
    "./circle": 'export { app } from "./circle";',
    "./broken": "export const app = {{",
  };
  const readImport = (file: string) => (file in LIBRARY ? { file: `${file}.ts`, text: LIBRARY[file]! } : undefined);

  /** Each entry is written as `name@line: what it is`. */
  function check(source: string, ...expected: string[]) {
    it(source.replace(/\s+/g, " "), () => {
      const found = findExports(source, "a.ts", readImport).map(
        ({ name, line, kind, server }) => `${name}@${line}: ${server ? serverLabel(server) : kind}`,
      );
      assert.deepEqual(found, expected);
    });
  }

  describe("that are exported", () => {
    check(`${EXPRESS}\nconst app = express();\nexport default app;`, "default@2: Express app");
    check('import make from "express"; export const api = make().use(log).get("/", home);', "api@1: Express app");
    check('import * as express from "express"; export = express();', "default@1: Express app");
    check('import Koa = require("koa"); const site = new Koa(); export { site as shop };', "shop@1: Koa app");
    check('module.exports = require("express")();', "default@1: Express app");
    check('const express = require("express");\nvar app = module.exports = express();', "default@2: Express app");
    check('const { fastify: f } = require("fastify"); exports.api = f().withTypeProvider();', "api@1: Fastify app");
    check(`${NEST} export default await NestFactory.create<App>(AppModule);`, "default@1: Nest app");
    check(
      `${NEST} async function bootstrap() { const app = await NestFactory.create(M); return app; }\nexport default bootstrap();`,
      "default@2: Nest app",
    );
    check(`${NEST} export default NestFactory.create(M).then((app) => app.init());`, "default@1: Nest app");
    check(`${HONO} export default new Hono().get("/", home);`, "default@1: Hono app");
    check(`${HTTP} export const server = new http.Server(handle);`, "server@1: HTTP server");
    check(`${IO} export const io = new Server({ cors: {} });`, "io@1: socket.io server");
    check('import { createApp } from "./factory"; export default createApp();', "default@1: Express app");
    check('import * as all from "./barrel"; export const api = all.createApp();', "api@1: Express app");
    check('module.exports = require("./build").build();', "default@1: Fastify app");
    check('import App from "./class"; export default new App().app;', "default@1: Express app");
    check(`${EXPRESS} export const a = express(), b = express();`, "a@1: Express app", "b@1: Express app");
  });

  describe("that their file starts", () => {
    check(`${EXPRESS} const app = express();\napp.listen(3000);`, "default@2: Express server");
    check(`${HTTP} createServer((req, res) => res.end())\n.listen(80);`, "default@2: HTTP server");
    check(
      `${NEST} void bootstrap(); async function bootstrap() { const app = await NestFactory.create(M);\nawait app.listen(1); }`,
      "default@2: Nest server",
    );
    check(`${NEST} NestFactory.create(M).then((app) => app.listen(1)).catch(fail);`, "default@1: Nest server");
    check(`${EXPRESS} const app = express(); db.connect().then(() => app.listen(1));`, "default@1: Express server");
    check(`${EXPRESS} const app = express(); db.once("open", () => { app.listen(1) });`, "default@1: Express server");
    check(
      'const app = require("fastify")(); const start = async () => { try { await app.listen({}) } catch {} }; start();',
      "default@1: Fastify server",
    );
    check(`${EXPRESS} let app; (async () => { app = express(); app!.listen(1); })();`, "default@1: Express server");
    check(`${HONO} const app = new Hono();\nserve({ fetch: app.fetch });`, "default@2: Hono server");
    check(`${EXPRESS} db.once("open", go); function go() { express().listen(1); }`, "default@1: Express server");
    check(`${WS} new WebSocketServer({ port });`, "default@1: WebSocket server");
    check('const WebSocket = require("ws"); new WebSocket.Server({ port: 1 });', "default@1: WebSocket server");
    check(`${IO} const io = new Server(3000);`, "default@1: socket.io server");
    check(`${IO} const io = new Server();\nio.listen(port);`, "default@2: socket.io server");
    check(`${IO} ${HTTP} const s = createServer(); new Server(s);\ns.listen(1);`, "default@2: socket.io server");
    check(`${HTTP} import Koa from "koa"; createServer(new Koa().callback()).listen(1);`, "default@1: Koa server");
    check(
      '#!/usr/bin/env node\nvar app = require("../app"); var server = require("http").createServer(app);\nserver.listen(1);',
      "default@3: Express server",
    );
    check('import { app } from "./barrel"; app.listen(1);', "default@1: Express server");
    check('import { start } from "./start";\nstart();', "default@2: Express server");
    check('import App from "./class"; const app = new App();\napp.listen();', "default@2: Express server");
    check(`${EXPRESS} if (import.meta.main) express().listen(1);`, "default@1: Express server");
    check('import "./listens";', "default@1: Express server");
    check('import { app } from "@/app"; app.listen(3000);', "default@1: HTTP server");
  });

  describe("once, where a file both exports and starts one", () => {
    check(`${EXPRESS} const app = express();\napp.listen(1); export default app;`, "default@1: Express server");
    check(`${EXPRESS} export const app = express(); export const server = app.listen(1);`, "app@1: Express server");
    check(`${HONO} const app = new Hono(); serve(app); export default app;`, "default@1: Hono server");
    check(
      'const app = require("express")(); if (require.main === module) app.listen(1); module.exports = app;',
      "default@1: Express server",
    );
    check(`${WS} export const wss = new WebSocketServer({ port: 1 });`, "wss@1: WebSocket server");
    check(
      `${EXPRESS} ${HTTP} const app = express();\nconst server = createServer(app); module.exports = { app, server };`,
      "server@2: Express app",
    );
    check(
      `${EXPRESS} ${HTTP} ${IO} export const app = express(); const s = createServer(app);
       export const io = new Server(s);\ns.listen(1);`,
      "default@3: Express server",
    );
  });

  describe("and nothing else", () => {
    check(`${EXPRESS} export const users = express.Router().get("/", list);`);
    check(`${EXPRESS} const app = express(); export const port = app.get("port");`);
    check('import { createServer } from "node:net"; createServer().listen(1);');
    check('import { setupServer } from "msw/node"; const server = setupServer(); server.listen({});');
    check(`${NEST} NestFactory.createMicroservice(M).then((app) => app.listen());`);
    check(`${WS} export const wss = new WebSocketServer({ noServer: true });`);
    check(`${EXPRESS} describe("api", () => { express().listen(0); });`);
    check(`${EXPRESS} import request from "supertest"; express().listen(0);`);
    check(`${EXPRESS} export function start() { express().listen(1); }`, "start@1: function");
    check(`${HTTP} createServer().listen(9100); export default class { fetch() {} }`, "default@1: class");
    check('require("express")().listen(1); module.exports = { add() {} };', "add@1: function");
    check('import { app } from "./listens"; app.get("/", home);');
    check('export * from "./listens"; export { default } from "../app";');
    check('import { app } from "./circle"; app.listen(1);');
    check('import { app } from "./broken"; app.listen(1);');
    check("function a() { a(); a(); a(); } a(); class B extends B {} new B();");
  });
});
