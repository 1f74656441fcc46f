import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";
import { useEditor } from "./editor";

const SERVER = `const express = require("express");
const app = express();
app.post("/orders", express.json(), (req, res) => res.json({ ordered: req.body.item, at: req.hostname }));
app.listen(3000);
`;

const HTTP = { port: 0, allowedHosts: ["shop.test"], tls: { cert: "cert.pem", key: "key.pem" } };

describe("a server in the editor", () => {
  const open = useEditor();

  it("is deployed from its listen(), and takes a request behind a self-signed certificate and allowedHosts", async () => {
    const project = new Project({
      "package.json": '{ "name": "shop" }',
      "index.js": SERVER,
      "troupe.json": JSON.stringify({ http: HTTP }),
    });
    mkdirSync(project.path("node_modules"));
    symlinkSync(join(REPOSITORY, "node_modules", "express"), project.path("node_modules", "express"), "junction");
    const selfSigned = "req -x509 -newkey rsa:2048 -nodes -subj /CN=shop.test -keyout key.pem -out cert.pem";
    execFileSync("openssl", selfSigned.split(" "), { cwd: project.root, stdio: "ignore" });

    const { window } = await open(project);
    await window.openFile("index.js");
    await window.lens("Deploy").click();
    await window.answer("The application's name");
    await window.answer("The path to serve");
    await window.answer("How many replicas");
    await window.notification("shop is running at https:").waitFor();
    assert.equal((await project.json("status")).applications[0].route, "/");

    await window.rowAction(/^shop, running/, "Send Request");
    await window.answer("A method, a path", 'POST /orders {"item": "tea"}');
    await window.editorWith('{"ordered":"tea","at":"shop.test"}').waitFor();
  });
});
