import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { PYTHON } from "../../support/python";
import { collect, range, withWarnings } from "../../support/rows";

const SAMPLES = [
  {
    id: 2n ** 63n - 1n,
    ratio: 0.1 + 0.2,
    text: 'é, "q"\nz',
    flag: true,
    at: new Date("2030-01-02T03:04:05.678Z"),

    tags: ["a", null],
    grid: [[1n, -(2n ** 62n)], [], null],
    point: { x: 1.5, names: ["p"] },
    raw: Uint8Array.of(0, 255),
  },
  {
    id: -(2n ** 63n),
    ratio: -1e300,
    text: "",
    flag: false,
    at: new Date(-1),
    tags: [],
    grid: [],
    point: { x: null, names: null },
    raw: Uint8Array.of(),
  },
  { id: null, ratio: null, text: null, flag: null, at: null, tags: null, grid: null, point: null, raw: null },
];
const ROWS = range(0, 9000).map((n) => ({ n, ...SAMPLES[n % 3]! }));
const FLAT = ROWS.map(({ n, id, ratio, text, flag, at }) => ({ n, id, ratio, text, flag, at }));

describe("agreement with pyarrow", () => {
  let project: Project;
  let troupe: Troupe;
  const pyarrow = (action: string) =>
    execFileSync(PYTHON, [join(__dirname, "arrow_peer.py"), action], { cwd: project.root, encoding: "utf8" });
  const read = (name: string, options = {}) => collect(troupe.data.read(project.path(name), options));
  before(async () => {
    troupe = await (project = new Project({ "same.ts": "export default (row) => row;" })).connect();
    pyarrow("write");
  });
  after(() => project[Symbol.asyncDispose]());

  const names = [
    ...["snappy", "zstd", "gzip", "none"].map((codec) => `${codec}.parquet`),
    ...["None", "lz4", "zstd"].flatMap((codec) => [`${codec}.arrow`, `${codec}.arrows`]),
  ];
  for (const name of names) it(`reads its ${name}`, async () => assert.deepEqual(await read(name), ROWS));

  it("reads its tables in workers too", async () => {
    for (const name of ["zstd.parquet", "lz4.arrow"])
      assert.deepEqual(await collect(troupe.data.read(project.path(name)).map("same.ts")), ROWS);
  });

  it("reads its partitioned folders, and dictionaries that change", async () => {
    assert.deepEqual(await read("parts"), [
      { v: 2.5, k: null },
      { v: 1.5, k: "a b" },
    ]);
    assert.deepEqual(
      (await read("kinds.arrows")).map(({ kind }) => kind),
      ["a", "a", "b", "c"],
    );
  });

  it("reads its CSV", async () =>
    assert.deepEqual(await read("flat.csv", { types: { id: "bigint", at: "date" } }), FLAT));

  for (const name of ["fine.parquet", "fine.arrow"]) {
    it(`loses nothing of ${name} without saying so`, async () => {
      const { value, warnings } = await withWarnings(() => read(name));
      const rest = {
        day: new Date("2030-01-02"),
        price: -0.05,
        exact: "-12345678901234567890.123",
        kind: "cat",
        huge: 2n ** 64n - 1n,
        counts: { a: 1 },
        vector: [0.5, 1],
      };
      assert.deepEqual(value, [{ micro: new Date(-1), nano: new Date(1000), ...rest }]);
      assert.match(warnings, /finer timestamps were cut short/);
      assert.deepEqual(await read(name, { timestamps: "text" }), [
        { micro: "1969-12-31T23:59:59.999999Z", nano: "1970-01-01T00:00:01.000000001Z", ...rest },
      ]);
      await assert.rejects(
        read(name, { timestamps: "text", types: { huge: "number" } }),
        /in row 1, .*"huge" is not a number/,
      );
    });
  }

  it("writes files from which it reads the same table", async () => {
    for (const compression of ["snappy", "zstd", "gzip", "none"] as const)
      await troupe.data
        .from(ROWS)
        .map("same.ts")
        .write(project.path(`ours-${compression}.parquet`), { compression });
    await troupe.data.from(FLAT).write(project.path("ours.csv"));
    await troupe.data
      .from([...range(0, 100).map((a) => ({ a })), { a: 0.5, v: Float32Array.of(0.5) }])
      .write(project.path("widened.parquet"));
    await troupe.data.from([{ a: 2n ** 64n - 1n, b: [2n ** 63n] }]).write(project.path("unsigned.parquet"));
    await troupe.data.from([]).write(project.path("empty.parquet"));
    assert.equal(pyarrow("check"), "agreed\n");
  });
});
