import assert from "node:assert/strict";
import { once } from "node:events";
import { WebSocket } from "ws";
import { useEditor } from "./editor";

const ROOM = `import { connect, currentActor } from "troupe";
import { upgrade } from "troupe/serve";

export class Room {
  state = { count: 0 };
  onSocketMessage(_socket: unknown, text: string) {
    const { storage, broadcast } = currentActor();
    storage.set(["message", this.state.count++], text);
    broadcast(text);
  }
}

export default async (request: Request) => upgrade(request, (await connect()).actors.family("rooms").get("lobby"));
`;

const configWith = (className: string) => `{
  "families": {
    "rooms": { "target": "room.ts:${className}", "durable": true }
  },
  "applications": { "chat": { "deployments": { "door": { "target": "room.ts" } } } }
}`;

describe("a declared family in the editor", () => {
  const open = useEditor();

  it("is checked and deployed from troupe.json, and shows its sockets and entries", async () => {
    const { window, project } = await open({ "room.ts": ROOM, "troupe.json": configWith("Rom") });
    await window.openFile("troupe.json");
    await window.command("Problems: Focus on Problems View");
    const problem = window.page.locator(".markers-panel .monaco-list-row", { hasText: 'Did you mean "Room"?' });
    await problem.waitFor();
    await window.screenshot("family problem");
    project.write({ "troupe.json": configWith("Room") });
    // The editor may not be watching the folder yet.
    await window.command("File: Revert File");
    await problem.waitFor({ state: "detached" });

    await window.command("Troupe: Deploy troupe.json");
    await window.openSidebar();
    await window.resizeSidebar(620);
    await window.row(/^rooms, alive · no members/).waitFor();
    await window.row(/^chat, running/).waitFor();

    const troupe = await project.connect();
    const socket = new WebSocket(await troupe.deployments.url("chat"));
    await once(socket, "open");
    socket.send("hello");
    assert.equal(String((await once(socket, "message"))[0]), "hello");
    const table = await troupe.put(new Uint8Array(3 * 1024 ** 2));
    await window.row(/^rooms, alive · 1 of 1 member awake · 1 socket · durable · .* in storage/).waitFor();
    await window.row(/^Shared values, 1 value, 3/).waitFor();

    await window.rowAction(/^rooms, alive/, "Inspect Actor");
    await window.pick("Inspect Actor", "lobby");
    await window.editorWith(/\["message",\s0\].*hello/).waitFor();
    await window.screenshot("family member");

    socket.close();
    await table.release();
    await window.row(/^rooms, alive · 1 of 1 member awake · durable/).waitFor();
    await window.row(/^Shared values/).waitFor({ state: "detached" });
  });
});
