import assert from "node:assert/strict";
import { appendFileSync, symlinkSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { collect, jsonLines, range, withWarnings } from "../../support/rows";
import { failureOf } from "../../support/wait";

const CLEAN = 'name,zip,price,note\nZoë,007,1.5,"a, b"\nBjørn,123,20,"two\nlines"\n€ Al,450,,"say ""hi"""\n';
const ROWS = [
  { name: "Zoë", zip: "007", price: 1.5, note: "a, b" },
  { name: "Bjørn", zip: "123", price: 20, note: "two\nlines" },
  { name: "€ Al", zip: "450", price: null, note: 'say "hi"' },
];
const SEMICOLONS = 'name;zip;price;note\nZoë;007;1,5;a, b\nBjørn;123;20;"two\nlines"\n€ Al;450;;"say ""hi"""\n';
const crlf = (text: string) => text.replace(/(?<!two)\n/g, "\r\n");
const windows1252 = (text: string) => Buffer.from(text.replaceAll("€", "\x80"), "latin1");
const JSON_LINES = ROWS.map((row) => `${JSON.stringify(row)}\n`).join("");

describe("reading files", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => (troupe = await (project = new Project()).connect()));
  after(() => project[Symbol.asyncDispose]());

  function read(name: string, content: string | Uint8Array, options = {}) {
    project.write({ [name]: content });
    return withWarnings(() => collect(troupe.data.read(project.path(name), options)));
  }
  const rowsOf = async (content: string, options = {}) => (await read("a.csv", content, options)).value;
  const column = async (cells: string[], options = {}) =>
    (await rowsOf(`x\tk\n${cells.map((cell) => `${cell}\tk\n`).join("")}`, options)).map(({ x }) => x);

  const SAVED: Record<string, [string, string | Uint8Array]> = {
    clean: ["a.csv", CLEAN],
    "a byte-order mark": ["a.csv", `\ufeff${CLEAN}`],
    "UTF-16": ["a.csv", Buffer.from(`\ufeff${crlf(CLEAN)}`, "utf16le")],
    "big-endian UTF-16": ["a.csv", Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16()],
    "UTF-16 with no mark": ["a.csv", Buffer.from(CLEAN, "utf16le")],
    "Windows-1252": ["a.csv", windows1252(CLEAN)],
    CRLF: ["a.csv", crlf(CLEAN)],
    "bare CR": ["a.csv", CLEAN.replace(/(?<!two)\n/g, "\r")],
    "semicolons and decimal commas": ["a.csv", SEMICOLONS],
    "a sep= line": ["a.csv", `sep=;\r\n${SEMICOLONS}`],
    "tabs under the wrong name": ["a.csv", SEMICOLONS.replaceAll(";", "\t")],
    TSV: ["a.tsv", SEMICOLONS.replaceAll(";", "\t").replace("1,5", "1.5")],
    "every cell in quotes": [
      "a.csv",
      '"name","zip","price","note"\n"Zoë","007","1.5","a, b"\n"Bjørn","123","20","two\nlines"\n"€ Al","450","","say ""hi"""',
    ],
    "a space after each delimiter": ["a.csv", CLEAN.replace(/,(?! b)/g, ", ")],
    "blank lines": ["a.csv", `\n\n${CLEAN.replace("\nBj", "\n\n  \nBj")}\n\n`],
    "a title": ["a.csv", `Sales report\n\n${CLEAN}`],
    "a title with a comma": ["a.csv", `Sales, third quarter\n${SEMICOLONS}`],
    "a title with the delimiter in it": ["a.csv", `Sales, third quarter\n${CLEAN}`],
    "a spreadsheet's padding": ["a.csv", `Sales;;;;\n;;;;\n${SEMICOLONS.replace(/(?<!two)\n/g, ";\n")};;;;\n;;;;\n`],
    "an upper-case extension and no final newline": ["A.CSV", CLEAN.trimEnd()],
    "all at once": ["B.CSV.GZ", gzipSync(windows1252(crlf(`Umsätze\n\n${SEMICOLONS}`).trimEnd()))],
    "JSON Lines": ["a.jsonl", `\ufeff${JSON_LINES.replaceAll("\n", "\r\n\r\n").trimEnd()}`],
    "JSON Lines named .json": ["a.json", JSON_LINES],
    "a JSON array": ["a.json", JSON.stringify(ROWS)],
    "an indented JSON array in UTF-16": ["a.JSON", Buffer.from(`\ufeff${JSON.stringify(ROWS, null, 2)}\n`, "utf16le")],
    "a JSON array named .jsonl": ["a.jsonl.gz", gzipSync(JSON.stringify(ROWS, null, 2))],
  };
  for (const [how, [name, content]] of Object.entries(SAVED))
    it(`gives the same rows for ${how}`, async () => assert.deepEqual((await read(name, content)).value, ROWS));

  it("infers numbers and booleans, and leaves as typed what they would damage", async () => {
    assert.deepEqual(await column(["1", "-2.50", " 3 ", "1e-07", ".5", "0.30000000000000004", "nan", ""]), [
      1,
      -2.5,
      3,
      1e-7,
      0.5,
      0.1 + 0.2,
      NaN,
      null,
    ]);
    assert.deepEqual(await column(["true", "FALSE"]), [true, false]);
    assert.deepEqual(await column(["1.234,5", "2,25", "1.000"]), [1234.5, 2.25, 1000]);
    for (const odd of [
      "007",
      "1234567890123456789",
      "03/04/2030",
      "2030-04-03",
      "+4712345678",
      "2310009E13",
      "0x1F",
      "1,234",
      "0.1234567890123456789",
      "true",
    ])
      assert.deepEqual(await column(["1", odd]), ["1", odd]);
  });

  it("reads each number as JavaScript does", async () => {
    const texts = fc
      .sample(
        fc.tuple(fc.double({ min: -1e9, max: 1e9, noNaN: true }), fc.integer({ min: -1e9, max: 1e9 }), fc.nat(7)),
        2000,
      )
      .flatMap(([small, whole, places]) => [String(small), (whole / 977).toFixed(places)]);
    assert.deepEqual(await column(texts), texts.map(Number));
  });

  it("lets options override each guess", async () => {
    assert.deepEqual(await column(["007"], { types: { x: "number" } }), [7]);
    assert.deepEqual(await column(["1234567890123456789"], { types: { x: "bigint" } }), [1234567890123456789n]);
    assert.deepEqual(await column(["2030-04-03", "2030-04-03 12:00:00+02"], { types: { x: "date" } }), [
      new Date("2030-04-03"),
      new Date("2030-04-03T10:00Z"),
    ]);
    assert.deepEqual(await column(["1"], { types: "text" }), ["1"]);
    assert.deepEqual(await column(['"a', 'b"'], { quotes: false }), ['"a', 'b"']);
    assert.deepEqual(await rowsOf('tags,price\n"1,2",2.499\n', { types: { tags: "text", price: "number" } }), [
      { tags: "1,2", price: 2.499 },
    ]);
    assert.deepEqual(await column(["1,234", "1.000"], { decimal: "," }), [1.234, 1000]);
    assert.deepEqual(await column(["1", "NA"], { nullValues: ["NA"] }), [1, null]);
    assert.deepEqual(await rowsOf("1,2\n3,4", { header: false }), [
      { column1: 1, column2: 2 },
      { column1: 3, column2: 4 },
    ]);
    assert.deepEqual(await rowsOf('a,b\n"\nx:x\n1,5:2', { skipLines: 2, delimiter: ":", columns: ["p", "q"] }), [
      { p: 1.5, q: 2 },
    ]);
    assert.deepEqual(await rowsOf("a\n1\n\n2\n", { keepBlankLines: true }), [{ a: 1 }, { a: null }, { a: 2 }]);
    assert.deepEqual((await read("a.dat", Buffer.from([0xe8]), { format: "text", encoding: "windows-1250" })).value, [
      { text: "č" },
    ]);
  });

  it("says which guesses could be wrong", async () => {
    assert.match((await read("a.csv", `Report\n${CLEAN}`)).warnings, /a\.csv: "Report" was taken for a title/);
    assert.match((await read("a.csv", windows1252(CLEAN))).warnings, /read as Windows-1252/);
    assert.match((await read("a.csv", 'a,b\n"1,234",x\n')).warnings, /"a" stays text.*"decimal"/);
    assert.equal((await read("a.csv", SEMICOLONS)).warnings, "");
    const doubtful: [string, unknown[], RegExp][] = [
      ["k;n\na;1.234\nb;12\n", [1.234, 12], /could also mark thousands/],
      ["k;n;p\na;1,234;1.5\n", ["1,234"], /"n" stays text/],
      ["k,n\na,1\nb,NA\n", ["1", "NA"], /because of "NA".*"nullValues"/],
      ["2.5,n\n3.5,b\n", ["b"], /line 1 was taken for the header/],
      ["\ufeffk,n\na,1\n\ufeffk,n\nb,2\n", [1, 2], /a\.csv:3: the header is repeated/],
      ["# by x, v1\n# today\nk,n\na,1\n", [1], /taken for a title/],
      ["k,n\na,1\n,\n", [1], /a\.csv:3: the lines from here on hold only delimiters/],
    ];
    for (const [content, values, warning] of doubtful) {
      const { value, warnings } = await read("a.csv", content);
      assert.deepEqual(
        value.map(({ n }) => n),
        values,
      );
      assert.match(warnings, warning);
    }
  });

  it("keeps a cell that comes after the sample and does not fit it, and says where it is", async () => {
    const padding = "x".repeat(1000);
    const { value, warnings } = await read("a.csv", `zip,p\n${`123,${padding}\n`.repeat(9000)}007,é\n`);
    assert.deepEqual([value[0].zip, value.at(-1)], [123, { zip: "007", p: "é" }]);
    assert.match(warnings, /a\.csv:9002: "007" in the column "zip" is not a number/);
  });

  it("reads single columns, odd names, empty files and lines of text", async () => {
    assert.deepEqual(await rowsOf("price\n1,5\n2,25\n"), [{ price: 1.5 }, { price: 2.25 }]);
    assert.deepEqual(
      await rowsOf(',__proto__\n0,5" disk\n,\n1,""\n'),
      JSON.parse(
        '[{"column1":0,"__proto__":"5\\" disk"},{"column1":null,"__proto__":null},{"column1":1,"__proto__":""}]',
      ),
    );
    for (const [name, content] of [
      ["a.csv", ""],
      ["a.csv", "a,b"],
      ["a.json", "[ ]"],
      ["a.jsonl", "\n"],
    ])
      assert.deepEqual((await read(name!, content!)).value, []);
    assert.deepEqual((await read("a.txt", 'one "\r\n\ntwo')).value, [{ text: 'one "' }, { text: "two" }]);
  });

  it("keeps long integers of JSON exact, both ways", async () => {
    const line = '{"id":1234567890123456789,"text":"a 1234567890123456789","small":[1.5,0.12345678901234568]}\n';
    assert.equal((await read("a.jsonl", line)).value[0].id, 1234567890123456789n);
    await troupe.data.read(project.path("a.jsonl")).write(project.path("b.jsonl"));
    assert.equal(project.read("b.jsonl"), line);
  });

  const BROKEN: [string, string | Uint8Array, RegExp, object?][] = [
    ["a.csv", 'a,b\n"x\ny",1\n1,2,3\n4,5\n', /a\.csv:4: this line has 3 cells, but the file has 2 columns/],
    ["a.csv", "a,b\n1,2\n3\n4,5\n", /a\.csv:3: this line has 1 cell,/],
    ["a.csv", 'a,b\n1,2\n3,"4\n5,6\n', /a\.csv:3: a quote opens on this line and is never closed/, { onError: "skip" }],
    ["a.csv", 'a,b\n1,2\n"3"x,4\n', /a\.csv:3: text follows a closing quote/],
    ["a.csv", "a,b,a\n1,2,3\n", /a\.csv:1: two columns are named "a"/],
    ["a.csv", "1,2\n3,4\n", /a\.csv:1: this line holds only numbers/],
    ["a.csv", "Name, first;Price, EUR\nA, b;1,5\n", /would both fit as the delimiter/],
    [
      "a.csv",
      "a,b\n1,2030-02-30\n",
      /a\.csv:2: "2030-02-30" in the column "b" is not a date/,
      { types: { b: "date" } },
    ],
    ["a.csv", "id\n9007199254740993\n", /a\.csv:2: "9007199254740993" in the column "id"/, { types: { id: "number" } }],
    ["a.csv", "price\n1\n", /"types" names the column "prize".*Did you mean "price"/, { types: { prize: "text" } }],
    ["a.csv", Buffer.concat([Buffer.from("a,b\né,1\n"), windows1252("é,2\n")]), /a\.csv:3: this line is not UTF-8/],
    ["a.csv", "PK\x03\x04\0\0", /Excel workbook/],
    ["a.csv.gz", gzipSync(CLEAN).subarray(0, 40), /a\.csv\.gz: the gzip data is damaged or cut short/],
    ["a.jsonl", '{"a":1}\n\n{"a":\n', /a\.jsonl:3: this is not valid JSON/],
    ["a.json", '[\n{"a":1},\n{"a":\n1,}\n]', /a\.json:4: this is not valid JSON/],
    ["a.json", '[\n{"a":1},\n{"a"', /a\.json:3: the JSON array is never closed/],
    ["a.json", '{\n"rows": []\n}', /a\.json:1: this file holds an object/],
    ["a.parquet", "not one", /a\.parquet: this cannot be read as Parquet/],
    ["a.arrow", "not one either", /a\.arrow: this cannot be read as Arrow/],
    ["a.xlsx", "", /Save the sheet as CSV/],
  ];
  for (const [name, content, message, options] of BROKEN)
    it(`refuses with ${message.source.replaceAll("\\", "")}`, () =>
      assert.rejects(read(name, content, options), { code: "BAD_DATA", message }));

  it("reads patterns and folders in natural order, with one type for a column in all files", async () => {
    project.write({
      "many/part-10.csv": "id\n010\n",
      "many/part-9.CSV": "id;\n9;\n",
      "many/.hidden.csv": "id\nx\n",
      "many/README": "hello",
      "[x].csv": "id\n1\n",
    });
    for (const path of ["many/*.csv", "many"])
      assert.deepEqual(await collect(troupe.data.read(project.path(path))), [{ id: "9" }, { id: "010" }]);
    assert.equal(await troupe.data.read(project.path("[x].csv")).count(), 1);
    assert.equal((await failureOf(troupe.data.read(project.path("none/*.csv")).count())).code, "FILE_NOT_FOUND");
  });

  it("never reads its own output, or a file that was replaced meanwhile", async () => {
    project.write({
      "real/a.jsonl": "1\n2\n",
      "log.txt": "line\n".repeat(20_000),
      "longer.txt": "longer line\n".repeat(20_000),
    });
    symlinkSync(project.path("real"), project.path("link"));
    const merge = () => troupe.data.read(project.path("link/*.jsonl")).write(project.path("link/all.jsonl"));
    assert.deepEqual([(await merge()).rows, (await merge()).rows], [2, 2]);
    await assert.rejects(
      troupe.data.read(project.path("link/a.jsonl")).write(project.path("real/a.jsonl")),
      /both an input and the output/,
    );

    const countWhile = (change: () => void, rows = 0) =>
      troupe.data
        .read(project.path("log.txt"))
        .filter(() => ++rows !== 1 || (change(), true))
        .count();
    assert.equal(await countWhile(() => appendFileSync(project.path("log.txt"), "more\n")), 20_000);
    await assert.rejects(
      countWhile(() => project.write({ "log.txt": project.read("longer.txt") })),
      /changed while it was being read/,
    );
  });

  it("reads back any text that it wrote, wherever the blocks are cut", async () => {
    const text = fc.string({ unit: fc.constantFrom(..."ab ,;\t\"'\r\né😀[]{}\\") });
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.option(text), { maxLength: 200, size: "max" }),
        fc.constantFrom("r.csv", "r.tsv.gz", "r.jsonl", "r.parquet", "r.json"),
        async (texts, name) => {
          const rows = texts.map((each, id) => ({ id, text: each }));
          if (name === "r.json") project.write({ [name]: JSON.stringify(rows, null, 1) });
          else await troupe.data.from(rows).write(project.path(name), { escapeFormulas: false });
          assert.deepEqual(await collect(troupe.data.read(project.path(name))), rows);
        },
      ),
      { numRuns: 60 },
    );
  });

  it("writes CSV in which no text is a formula, with the columns of all rows", async () => {
    const rows = [
      { "=a": "=1+1" },
      { "=a": " @cmd" },
      { "=a": "-5" },
      { "=a": -5 },
      ...range(0, 100).map(() => ({ "=a": "x;=1" })),
      { b: [1n], "=a": "+a" },
    ];
    await troupe.data.from(rows).write(project.path("f.csv"));
    assert.equal(project.read("f.csv"), `'=a,b\n'=1+1,\n' @cmd,\n-5,\n-5,\n${'"x;=1",\n'.repeat(100)}'+a,[1]\n`);
  });

  it("writes the substance of objects that have no properties", async () => {
    const row = { bytes: Uint8Array.of(1, 2).buffer, pattern: /a+/, query: new URLSearchParams("a=1") };
    for (const name of ["bare.jsonl", "bare.parquet"]) {
      await troupe.data.from([row]).write(project.path(name));
      const [{ bytes, pattern, query }] = (await troupe.data.read(project.path(name)).take(1)) as [any];
      assert.deepEqual([[...bytes], pattern, query], [[1, 2], "/a+/", "a=1"]);
    }
  });

  it("writes JSON Lines of values that JSON lacks, and names the row that a file cannot hold", async () => {
    await troupe.data
      .from([{ v: Float32Array.of(0.5), m: new Map([["k", new Set([1])]]), d: new Date(0) }, 7])
      .write(project.path("v.jsonl"));
    assert.deepEqual(jsonLines(project.read("v.jsonl")), [
      { v: [0.5], m: { k: [1] }, d: "1970-01-01T00:00:00.000Z" },
      7,
    ]);
    const mixed = troupe.data.from([...range(0, 50).map((a) => ({ a })), { a: "x" }]);
    await assert.rejects(mixed.write(project.path("m.parquet")), {
      code: "BAD_DATA",
      message: /"a" holds text here and a number above/,
    });
    assert.ok(!project.has("m.parquet"));
  });
});
