/* global document, location */
import { Connection } from "./connection.js";

/** Whoever has scrolled no further than this from the end is kept at the end as messages come. */
const NEAR_END_PX = 40;

const byId = (id) => document.getElementById(id);
const query = new URLSearchParams(location.search);
const me = query.get("user");
const room = query.get("room");
/** The element of each message that is shown, by id. */
const shown = new Map();

// The form leads back to this page, with the two names in its address.
const form = byId("join");
if (me) form.elements.user.value = me;
if (room) form.elements.room.value = room;
if (me && room && form.reportValidity()) enterRoom();

function enterRoom() {
  const url = new URL(`socket?${new URLSearchParams({ room, user: me })}`, location.href.replace(/^http/, "ws"));
  const connection = new Connection(url, () => draw(connection));
  const { text } = byId("composer").elements;

  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    if (text.value.trim()) connection.post(text.value);
    text.value = "";
    byId("history").scrollTop = byId("history").scrollHeight;
  });
  byId("older").addEventListener("click", () => {
    connection.loadOlder();
    // The button goes away with the last page, and must not take the keyboard's place with it.
    byId("history").focus();
  });

  document.title = `#${room}`;
  byId("room").textContent = `#${room}`;
  form.hidden = true;
  byId("chat").hidden = false;
  text.focus();
}

function draw({ isConnected, users, messages, ids, unsent }) {
  const status = isConnected ? "Connected" : "Reconnecting…";
  // A screen reader reads the status out whenever it is set.
  if (byId("status").textContent !== status) byId("status").textContent = status;
  byId("status").classList.toggle("connected", isConnected);
  byId("present").replaceChildren(...users.map((user) => element("li", user)));

  keepingPlace(() => {
    byId("older").hidden = !(ids[0] > 1);
    drawMessages(messages, ids);
    byId("unsent").replaceChildren(...[...unsent.values()].map((text) => bubble(me, "Sending…", text)));
  });
}

/** Leaves the messages that are shown in place, so that a selection lasts and a screen reader reads only the new ones. */
function drawMessages(messages, ids) {
  for (const [id, item] of shown) {
    if (messages.has(id)) continue;
    item.remove();
    shown.delete(id);
  }
  let next = null;
  for (const id of ids.toReversed()) {
    if (!shown.has(id)) {
      const { user, atMs, text } = messages.get(id);
      const time = new Date(atMs).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
      shown.set(id, byId("messages").insertBefore(bubble(user, time, text), next));
    }
    next = shown.get(id);
  }
}

/** Keeps the reader at the end, or else at the message that they are reading. */
function keepingPlace(change) {
  const history = byId("history");
  const wasAtEnd = history.scrollHeight - history.scrollTop - history.clientHeight < NEAR_END_PX;
  const first = byId("messages").firstElementChild;
  const topBefore = first?.offsetTop;
  change();
  if (wasAtEnd) history.scrollTop = history.scrollHeight;
  else if (first) history.scrollTop += first.offsetTop - topBefore;
}

function bubble(user, note, text) {
  const item = element("li", element("b", user), " ", element("small", note), element("p", text));
  item.classList.toggle("mine", user === me);
  return item;
}

/** A string is appended as text, so nothing that a user writes is ever taken for HTML. */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}
