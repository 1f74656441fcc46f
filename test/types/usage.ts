// Compiled, never run: each line holds the public types to what the documentation says.
import {
  type ActorOptions,
  asCompleted,
  Checkpointable,
  connect,
  type Handle,
  step,
  target,
  withOptions,
} from "troupe";

type Equal<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const is =
  <Expected>() =>
  <Actual>(_value: Actual, ..._proof: Equal<Actual, Expected> extends true ? [] : [never]) => {};

class Point {
  x = 0;
  length() {
    return this.x;
  }
}

class Shop {
  static options = { durable: true, methods: { origin: { readOnly: true } } } satisfies ActorOptions;
  state = { sold: 0 };
  constructor(readonly city: string) {}
  sell(count: number) {
    return count;
  }
  async origin() {
    return { at: new Point(), when: new Date(), all: new Map<string, Point[]>() };
  }
  async *feed() {
    yield "sale";
  }
  partner(other: Handle<Shop>) {
    return other;
  }
  onStart() {}
}

const resize = (file: string, width = 100) => ({ file, width });

const troupe = await connect({ namespace: "shops", temporary: import.meta.main });

const shop = await troupe.actors.spawn(Shop, { name: "a", args: ["Oslo"] });
is<Promise<number>>()(shop.sell(shop.sell(1)));
is<{ at: { x: number }; when: Date; all: Map<string, { x: number }[]> }>()(await shop.origin());
is<AsyncIterable<string>>()(shop.feed());
is<Handle<Shop>>()(await shop.partner(shop));
is<Handle<Shop>>()(withOptions(shop, { timeoutS: 1 }));
is<Handle<Shop>>()(await troupe.actors.get<Shop>("a"));
await troupe.actors.kill(shop);
// @ts-expect-error The constructor needs its argument.
await troupe.actors.spawn(Shop);
// @ts-expect-error It is of the wrong type.
await troupe.actors.spawn(Shop, { args: [1] });
// @ts-expect-error So is this one.
await shop.sell("one");
// @ts-expect-error A handle has only methods.
void shop.state;
// @ts-expect-error Hooks are not among them.
void shop.onStart;

const typed = target<typeof Shop>("./shop.ts:Shop", import.meta.url);
is<Handle<Shop>>()(await troupe.actors.spawn(typed, { args: ["Oslo"] }));
is<Handle<Shop>>()(troupe.actors.family(typed, { durable: true }).get("Oslo"));
declare const Sized: new (size: number) => object;
// @ts-expect-error A member is constructed from its key alone.
troupe.actors.family(Sized);

const thumbnail = troupe.remote(resize, { retries: 1 });
is<{ file: string; width: number }>()(await withOptions(thumbnail, { timeoutS: 1 })("a.png", 50));
for await (const { item, value, error } of thumbnail.map(["a.png"] as string[])) {
  is<string>()(item);
  if (error === undefined) is<number>()(value.width);
}
// @ts-expect-error The items are the function's first argument.
thumbnail.map([1]);

const job = await troupe
  .executor("local")
  .submit(target<typeof resize>("./resize.ts:resize", import.meta.url), "a.png");
is<{ file: string; width: number }>()(await job.result());

const orders = troupe.data.read<{ price: number; city: string }>("orders.csv");
class Rounder {
  async run(rows: { price: number }[]) {
    return rows.map(({ price }) => ({ rounded: Math.round(price) }));
  }
}
is<string[]>()(await orders.map(async ({ city }) => city).take());
is<{ rounded: number }[]>()(await orders.mapBatches(Rounder).take());
// An error in a row's place is no row, but a row may look like one.
is<string[]>()(await orders.mapBatches((rows) => rows.map(({ city }) => city || new Error("No city."))).take());
is<{ name: string; message: string }[]>()(await orders.mapBatches(() => [{ name: "", message: "" }]).take());
is<{ half: number }[]>()(
  await orders.mapBatches(({ price }) => ({ half: price.map((each) => each / 2) }), { format: "columns" }).take(),
);
for await (const { price } of orders.batches({ format: "columns" })) is<Float64Array>()(price);
// @ts-expect-error The rows have no such column.
orders.filter(({ cost }) => cost > 1);

class Training extends Checkpointable {
  state = { epoch: 0 };
  async run(epochs: number, name: string) {
    return { epochs, name, describe() {} };
  }
}
is<{ epochs: number; name: string }>()(await (await troupe.executor().submit(Training, 3, "a")).result());
for await (const each of asCompleted(await troupe.executor().mapArray(Training, [1], ["a"])))
  is<number>()((await each.result()).epochs);
// The debug executor copies nothing, so methods arrive too.
(await (await troupe.executor("debug").submit(Training, 3, "a")).result()).describe();
// @ts-expect-error The lists are in the order of the parameters.
await troupe.executor().mapArray(Training, ["a"], [1]);

// A job stands for its result, as a whole argument or as a part of one.
declare function count(): Promise<number>;
declare function summarise(total: number, details: { parts: number[]; title: string }): string;
const executor = troupe.executor("local", { retries: 1, after: [job, "job-1"] });
const counted = await executor.submit(count);
await executor.submit(summarise, counted, { parts: [1, counted], title: "" });
await executor.mapArray(summarise, [counted], [{ parts: [], title: "" }]);
// @ts-expect-error -- The job gives a number.
await executor.submit(summarise, 1, { parts: [], title: counted });
is<{ x: number }>()(await step("origin", async () => new Point()));
