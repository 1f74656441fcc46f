// What the apps have in common, apart from their frameworks.
const { createHash } = require("node:crypto");
const { EventEmitter } = require("node:events");
const { appendFileSync } = require("node:fs");
const { join } = require("node:path");
const { Readable } = require("node:stream");

exports.PUBLIC = join(__dirname, "public");
exports.LONG_TEXT = "All work and no play. ".repeat(500);

/** Carries what is posted to /news to the event streams that are open. */
exports.news = new EventEmitter();

/** Tells the test of something that no client can see. */
exports.note = (text) => appendFileSync("notes.txt", `${text}\n`);

/** 8 MiB, in blocks of 64 KiB that are each filled with their own number. */
exports.download = () => Readable.from(blocks(), { objectMode: false });

function* blocks() {
  for (let index = 0; index < 128; index++) yield Buffer.alloc(65_536, index);
}

exports.digest = async (chunks) => {
  const hash = createHash("sha256");
  let size = 0;
  for await (const chunk of chunks) {
    hash.update(chunk);
    size += chunk.length;
  }
  return { size, sha256: hash.digest("hex") };
};
