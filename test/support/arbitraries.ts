import fc from "fast-check";

const anyText = fc.string({
  unit: fc.integer({ min: 0, max: 0xffff }).map((unit) => String.fromCharCode(unit)),
  maxLength: 60,
});

/** Anything that `structuredClone` takes. */
export const anyValue = fc.anything({
  key: fc.oneof(fc.string(), anyText, fc.constantFrom("__proto__", "then", "length", "0")),
  values: [
    fc.boolean(),
    fc.integer(),
    fc.double(),
    fc.string(),
    anyText,
    fc.constantFrom(null, undefined),
    fc.date({ noInvalidDate: true }),
  ],
  withBigInt: true,
  withBoxedValues: true,
  withMap: true,
  withSet: true,
  withNullPrototype: true,
  withSparseArray: true,
  withTypedArray: true,
});
