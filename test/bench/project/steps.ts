import { step } from "troupe";

/** Gives the steps recorded in a second. */
export async function recordSteps(amount: number) {
  const startedMs = performance.now();
  for (let index = 0; index < amount; index++) {
    const { page } = await step("page", () => ({ page: index, cursor: "c".repeat(80) }));
    if (page !== index) throw new Error("A step's result was wrong.");
  }
  return (1000 * amount) / (performance.now() - startedMs);
}
