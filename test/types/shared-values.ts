// Compiled, never run: what may stand for a parameter, and what may not.
import { connect, type Handle, type SharedValue } from "troupe";

type Json = string | number | Json[] | { [key: string]: Json };
interface Row {
  id: number;
  children: Row[];
}
declare function score(rows: Row[], settings?: { weights: Float64Array; extra: Json }): number;
declare class Model {
  constructor(rows: readonly Row[]);
  weigh(weights: Float64Array): Promise<SharedValue<number[]>>;
}

export async function use(): Promise<number[]> {
  const troupe = await connect();
  await using rows = await troupe.put<Row[]>([]);
  await using weights = await troupe.put(new Float64Array());
  const remote = troupe.remote(score);
  await remote(rows, { weights, extra: { list: [await troupe.put("text")] } });
  await remote(troupe.put(await rows.get()));
  remote.map([rows]);
  // @ts-expect-error -- The value is of another type.
  await remote(weights);
  // @ts-expect-error -- So is this part.
  await remote([], { weights: rows, extra: 1 });

  await troupe.executor().submit(score, rows);
  await troupe.executor().mapArray(score, [rows, []]);
  // @ts-expect-error -- A constructor's arguments are checked too.
  await troupe.actors.spawn(Model, { args: [weights] });
  const model = await troupe.actors.spawn(Model, { args: [rows] });
  return (await model.weigh(weights)).get();
}

// Whoever writes a fake gets no shared values, and so need not handle any.
export const fakes: Pick<Handle<{ idOf(row: Row): number }>, "idOf">[] = [
  { idOf: async (row) => (await row).id },
  { idOf: async (row: Row | Promise<Row>) => (await row).id },
];

export async function stages(): Promise<number[]> {
  const rows = (await connect()).data.from([1]);
  // @ts-expect-error -- A stage passes no index.
  rows.map((row: number, index: number) => row + index);
  return rows.map((row, factor: number) => row * factor, { args: [2] }).take();
}
