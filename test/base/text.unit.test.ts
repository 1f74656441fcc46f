import assert from "node:assert/strict";
import { decodeLines, decodeText, streamEncodingOf, utf8Recoder } from "../../runtime/base/text";

const TEXT = "name,price\nCafé,3 €\n";
const MARK = "\ufeff";
const utf8 = (text: string) => Buffer.from(text);
const utf16le = (text: string) => Buffer.from(text, "utf16le");
const utf16be = (text: string) => utf16le(text).swap16();
const windows1252 = (text: string) => Buffer.from(text.replaceAll("€", "\x80"), "latin1");

describe("decodeText", () => {
  const files = {
    "UTF-8": utf8(TEXT),
    "UTF-8 with a mark": utf8(MARK + TEXT),
    "little-endian UTF-16": utf16le(MARK + TEXT),
    "big-endian UTF-16": utf16be(MARK + TEXT),
    "Windows-1252": windows1252(TEXT),
  };
  for (const [name, bytes] of Object.entries(files)) {
    it(`reads ${name}`, () => assert.equal(decodeText(bytes), TEXT));
  }

  it("keeps the letters of Windows-1252 lines that were appended to a file with a UTF-8 mark", () => {
    const bytes = Buffer.concat([utf8(`${MARK}# Settings\n`), windows1252("CITY=Zürich\n")]);
    assert.match(decodeText(bytes), /\nCITY=Zürich\n$/);
  });
});

describe("streamEncodingOf", () => {
  const recoded = (recodeFrom: string) => ({ encoding: "utf-8", recodeFrom, markBytes: 0 });
  const cases: [title: string, head: Buffer, label: string | undefined, expected: object][] = [
    ["leaves a file without a mark open", utf8(TEXT), undefined, { encoding: "unknown", markBytes: 0 }],
    ["drops a UTF-8 mark", utf8(MARK + TEXT), undefined, { encoding: "utf-8", markBytes: 3 }],
    ["knows UTF-16 by its mark", utf16be(`${MARK}名前`), undefined, recoded("utf-16be")],
    ["knows little-endian UTF-16 by its zeros", utf16le(TEXT), undefined, recoded("utf-16le")],
    ["knows big-endian UTF-16 by its zeros", utf16be(TEXT), undefined, recoded("utf-16be")],
    ["takes the byte order of UTF-16 from the file", utf16be(MARK + TEXT), "utf-16", recoded("utf-16be")],
    ["puts any other label before a mark", utf8(MARK + TEXT), "latin1", { encoding: "windows-1252", markBytes: 3 }],
    ["recodes from a label", utf8("a,b"), "sjis", recoded("shift_jis")],
  ];
  for (const [title, head, label, expected] of cases) {
    it(title, () => assert.deepEqual(streamEncodingOf(head, label), expected));
  }
});

describe("utf8Recoder", () => {
  const files: [encoding: string, bytes: Buffer, text: string][] = [
    ["utf-16le", utf16le(`${MARK}a😀€`), "a😀€"],
    ["utf-16be", utf16be(`${MARK}a😀€`), "a😀€"],
    ["shift_jis", Buffer.from("96bc914f2c61", "hex"), "名前,a"],
  ];
  for (const [encoding, bytes, text] of files) {
    it(`reads ${encoding} wherever a chunk ends`, () => {
      for (let end = 0; end <= bytes.length; end++) {
        const recode = utf8Recoder(encoding);
        const pieces = [recode(bytes.subarray(0, end)), recode(bytes.subarray(end)), recode()];
        assert.equal(Buffer.concat(pieces).toString(), text);
      }
    });
  }

  it("refuses a file that ends within a character", () => {
    const recode = utf8Recoder("utf-16le");
    recode(utf16le("ab").subarray(0, 3));
    assert.throws(() => recode(), TypeError);
  });
});

describe("decodeLines", () => {
  it("reads UTF-8, and says when Windows-1252 was a guess", () => {
    assert.deepEqual(decodeLines(utf8(TEXT), "unknown"), { text: TEXT, isGuess: false });
    assert.deepEqual(decodeLines(windows1252(TEXT), "unknown"), { text: TEXT, isGuess: true });
    assert.deepEqual(decodeLines(windows1252(TEXT), "windows-1252"), { text: TEXT, isGuess: false });
  });

  it("names the damaged line of a file that is known or seen to be UTF-8", () => {
    assert.deepEqual(decodeLines(windows1252(TEXT), "utf-8"), { faultyLine: 1 });
    assert.deepEqual(decodeLines(Buffer.concat([utf8(TEXT), windows1252("Zoë\n")]), "unknown"), { faultyLine: 2 });
  });
});
