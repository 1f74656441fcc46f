import { testActor, type TestSocket } from "troupe/testing";
import { beforeEach, expect, test, vi } from "vitest";
import { notify } from "./notify";
import type { ClientRequest, RoomEvent } from "./protocol";
import { PAGE_SIZE, REMINDER_MS, Room } from "./room";

// The room runs in this process, on the real mailbox and storage, so a mock reaches it like any other code.
vi.mock("./notify");
beforeEach(() => void vi.resetAllMocks());

async function openLobby() {
  const room = await testActor(Room, { key: "lobby" });
  return { ...room, join: (user: string) => room.openSocket({ data: { user } }) };
}

const send = (socket: TestSocket, request: ClientRequest) => socket.send(JSON.stringify(request));
const post = (socket: TestSocket, text: string, token: string = crypto.randomUUID()) =>
  send(socket, { type: "post", token, text });
const eventsOf = (socket: TestSocket) => socket.messages.map((text) => JSON.parse(text) as RoomEvent);
const textsOf = (socket: TestSocket) =>
  eventsOf(socket).flatMap((event) => ("messages" in event ? event.messages.map(({ text }) => text) : []));

test("a post is stored, and reaches everybody in the room", async () => {
  const { join, storage } = await openLobby();
  const ada = await join("ada");
  const bob = await join("bob");
  await post(ada, "Hello");

  expect([textsOf(ada), textsOf(bob)]).toEqual([["Hello"], ["Hello"]]);
  expect(storage.get(["message", 1])).toMatchObject({ user: "ada", text: "Hello" });
});

test("everybody hears who comes and goes", async () => {
  const { join } = await openLobby();
  const ada = await join("ada");
  const bob = await join("bob");
  await bob.close();

  const lists = eventsOf(ada).flatMap((event) => (event.type === "present" ? [event.users] : []));
  expect(lists).toEqual([["ada"], ["ada", "bob"], ["ada"]]);
});

test("after a restart, a newcomer gets the latest page and can ask for what came before", async () => {
  const { join, restart } = await openLobby();
  const ada = await join("ada");
  const texts = Array.from({ length: PAGE_SIZE + 2 }, (_, index) => `Message ${index + 1}`);
  await Promise.all(texts.map((text) => post(ada, text)));
  await restart();

  const bob = await join("bob");
  expect(textsOf(bob)).toEqual(texts.slice(2));
  await send(bob, { type: "history", beforeId: 3 });
  expect(textsOf(bob).slice(PAGE_SIZE)).toEqual(texts.slice(0, 2));
});

test("a post that is sent again after a crash is stored once", async () => {
  const { join, crash, actor } = await openLobby();
  const ada = await join("ada");
  await post(ada, "Hello", "same-token");
  await crash();
  await post(ada, "Hello", "same-token");

  expect(await actor.history()).toHaveLength(1);
});

test("somebody who is mentioned and stays away is notified, even if the first try fails", async () => {
  const { join, clock } = await openLobby();
  vi.mocked(notify).mockRejectedValueOnce(new Error("The mail server is down."));
  await post(await join("ada"), "Lunch, @bob?");

  await clock.advance(REMINDER_MS);
  expect(notify).toHaveBeenCalledTimes(1);
  await clock.advanceToNext();
  expect(notify).toHaveBeenCalledTimes(2);
  expect(notify).toHaveBeenLastCalledWith("bob", "lobby", expect.objectContaining({ text: "Lunch, @bob?" }));
});

test("a second mention does not put the reminder off, and none is kept afterwards", async () => {
  const { join, clock, storage } = await openLobby();
  const ada = await join("ada");
  await post(ada, "Lunch, @bob?");
  await clock.advance(REMINDER_MS / 2);
  await post(ada, "Well, @bob?");

  await clock.advance(REMINDER_MS / 2);
  expect(notify).toHaveBeenCalledTimes(1);
  expect(storage.list({ prefix: ["mention"] })).toEqual([]);
});

test("the chat goes on while the mail server is slow", async () => {
  const { join, clock } = await openLobby();
  const ada = await join("ada");
  // The mail is not sent until the room has taken another post.
  vi.mocked(notify).mockImplementation(() => post(ada, "Anybody else?"));
  await post(ada, "Lunch, @bob?");

  await clock.advance(REMINDER_MS);
  expect(textsOf(ada)).toEqual(["Lunch, @bob?", "Anybody else?"]);
});

test("somebody who turns up in time is not notified", async () => {
  const { join, clock, storage } = await openLobby();
  await post(await join("ada"), "Lunch, @bob?");
  await join("bob");

  await clock.advance(REMINDER_MS);
  expect(notify).not.toHaveBeenCalled();
  expect(storage.list({ prefix: ["mention"] })).toEqual([]);
});

test("a client that sends nonsense is disconnected, and nothing is stored", async () => {
  const { join, storage } = await openLobby();
  const ada = await join("ada");
  await ada.send("{");

  expect(ada.closed?.code).toBe(1008);
  expect(storage.list()).toEqual([]);
});
