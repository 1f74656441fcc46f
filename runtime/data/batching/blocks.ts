import { types } from "node:util";
import { troupeError } from "../../contracts/errors/errors";
import { rowMaker, type RowMaker } from "./row-maker";

export type TypedArray =
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | Float32Array
  | Float64Array
  | BigInt64Array
  | BigUint64Array;

export type Column = readonly unknown[] | TypedArray;

/** An ordered run of rows: an array of them, or an object of columns that have the same length. */
export type Block = Column | Readonly<Record<string, Column>>;

/** What `Batcher` and `ShufflingBatcher` have in common. A batch has the form of the blocks that went in. */
export interface BatcherInterface<B = unknown[]> {
  /** Takes a block, without changing it. Throws unless `canAdd` is true. */
  add(block: B): void;
  canAdd(block?: B): boolean;
  /** Says that no more blocks will come, which releases the rest of the rows. It is final. */
  doneAdding(): void;
  /** Whether a full batch is ready. */
  hasBatch(): boolean;
  /** Whether any row is held. */
  hasAny(): boolean;
  /** Throws unless a full batch is ready or, after `doneAdding()`, any row is left. */
  nextBatch(): B;
}

/**
 * The form that all blocks of one batcher share: the names of their columns, and the kind of array that each column is.
 * The first block that has rows sets the form, and a block of another form is refused. So a batcher can work on a plain
 * list of columns, in which an array of rows counts as the only column.
 *
 * @internal
 */
export class BlockForm {
  /** Absent if the blocks are arrays of rows. */
  #names: readonly string[] | undefined;
  /** Absent until a block has set the form. */
  #kinds: readonly string[] | undefined;
  #makeBlock: RowMaker | undefined;

  /** The block's columns in the order of the first block's, or `undefined` if the block has no rows. */
  columnsOf(block: unknown): Column[] | undefined {
    const isRows = isColumn(block);
    if (!isRows && (typeof block !== "object" || block === null || Symbol.iterator in block)) {
      throw invalid("A block is an array of rows, or an object of columns. For one row, pass [row].");
    }
    const names = isRows ? undefined : Object.keys(block);
    const columns = isRows ? [block] : checkedColumns(block as Record<string, unknown>);
    if (!columns[0]?.length) return undefined;
    if (!this.#kinds) {
      this.#names = names;
      this.#kinds = columns.map(kindOf);
      this.#makeBlock = names && rowMaker(names);
      return columns;
    }
    const ordered = this.#inFirstOrder(names, columns);
    const hasSameKinds = this.#kinds.every((kind, index) => ordered[index] && kindOf(ordered[index]) === kind);
    if (hasSameKinds && columns.length === ordered.length) return ordered as Column[];
    const given = describeForm(names, columns.map(kindOf));
    const expected = describeForm(this.#names, this.#kinds);
    throw invalid(`This block is ${given}, but the earlier ones were ${expected}. Give a batcher blocks of one form.`);
  }

  blockOf(columns: readonly Column[]): unknown {
    return this.#makeBlock ? this.#makeBlock(columns) : columns[0];
  }

  /** For each column of the first block, the matching column of a later block, if that block has it. */
  #inFirstOrder(names: readonly string[] | undefined, columns: Column[]): (Column | undefined)[] {
    if (!this.#names) return names ? [] : columns;
    return names ? this.#names.map((name) => columns[names.indexOf(name)]) : [];
  }
}

/** @internal The columns of an object, which must all be arrays of one length. */
export function checkedColumns(block: Record<string, unknown>): Column[] {
  const entries = Object.entries(block);
  return entries.map(([name, column]) => {
    if (!isColumn(column)) throw invalid(`The column "${name}" is not an array. For one row, pass [row].`);
    const [firstName, first] = entries[0] as [string, Column];
    if (column.length === first.length) return column;
    throw invalid(`The column "${name}" has ${column.length} rows, but "${firstName}" has ${first.length}.`);
  });
}

/** @internal A view of a typed array, or a copy of part of a plain array. */
export function sliceOf(column: Column, start: number, end: number): Column {
  return isTyped(column) ? column.subarray(start, end) : column.slice(start, end);
}

/** @internal */
export function isTyped(column: Column): column is TypedArray {
  return !Array.isArray(column);
}

/** @internal A typed array of zeros, of the same kind as `column`. */
export function blankLike(column: TypedArray, length: number): TypedArray {
  return Buffer.isBuffer(column)
    ? Buffer.alloc(length)
    : new (column.constructor as new (size: number) => TypedArray)(length);
}

/** @internal */
export function doneError(): Error {
  return troupeError("BATCHER_DONE", "doneAdding() has been called, so this batcher takes no more blocks.");
}

/** @internal */
export function noBatchError(): Error {
  const advice = "Ask hasBatch() first or, after doneAdding(), hasAny().";
  return troupeError("NO_BATCH", `No batch is ready. ${advice}`);
}

function isColumn(value: unknown): value is Column {
  return Array.isArray(value) || types.isTypedArray(value);
}

function kindOf(column: Column): string {
  return isTyped(column) ? column[Symbol.toStringTag] : "Array";
}

function describeForm(names: readonly string[] | undefined, kinds: readonly string[]): string {
  if (!names) return `of type ${kinds.join()}`;
  const columns = names.map((name, index) => `${name}: ${kinds[index] ?? ""}`);
  return `{ ${columns.join(", ")} }`;
}

function invalid(message: string): Error {
  return troupeError("INVALID_ARGUMENT", message);
}
