import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";

/** Writes fields as proto3 does, which leaves out scalars that have their default. */
export class FieldWriter {
  readonly #writer = new BinaryWriter();

  choice(field: number, names: readonly (string | undefined)[], name: string): this {
    const number = names.indexOf(name);
    if (number < 0) throw troupeError("INVALID_ARGUMENT", `"${name}" is none of ${names.filter(Boolean).join(", ")}.`);
    if (number > 0) this.#writer.tag(field, WireType.Varint).int32(number);
    return this;
  }

  text(field: number, text: string): this {
    if (text) this.#writer.tag(field, WireType.LengthDelimited).string(text);
    return this;
  }

  double(field: number, value: number): this {
    if (!Object.is(value, 0)) this.#writer.tag(field, WireType.Bit64).double(value);
    return this;
  }

  message(field: number, bytes: Uint8Array): this {
    this.#writer.tag(field, WireType.LengthDelimited).bytes(bytes);
    return this;
  }

  finish(): Uint8Array {
    return this.#writer.finish();
  }
}

/** The fields of one message. One that nobody asks for, or that has another wire type than expected, is unknown. */
export class Fields {
  readonly #all: { field: number; type: WireType; value: number | Uint8Array }[] = [];

  constructor(bytes: Uint8Array) {
    const reader = new BinaryReader(bytes);
    refusing(() => {
      while (reader.pos < reader.len) {
        const [field, type] = reader.tag();
        if (type === WireType.Varint) this.#all.push({ field, type, value: reader.int32() });
        else if (type === WireType.Bit64) this.#all.push({ field, type, value: reader.double() });
        else if (type === WireType.LengthDelimited) this.#all.push({ field, type, value: reader.bytes() });
        else reader.skip(type, field);
      }
    });
  }

  choice<Name extends string>(field: number, names: readonly (Name | undefined)[]): Name {
    const number = (this.#values(field, WireType.Varint).at(-1) ?? 0) as number;
    const name = names[number];
    if (name === undefined) {
      throw troupeError(
        "INVALID_ARGUMENT",
        `These bytes are not a status: field ${field} has the unknown value ${number}.`,
      );
    }
    return name;
  }

  text(field: number): string {
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
    return refusing(() => this.repeated(field).map((bytes) => decoder.decode(bytes))).at(-1) ?? "";
  }

  double(field: number): number {
    return (this.#values(field, WireType.Bit64).at(-1) ?? 0) as number;
  }

  /** A message that comes in several parts is their merger, which is what reading them as one gives. */
  message(field: number): Uint8Array {
    return Buffer.concat(this.repeated(field));
  }

  repeated(field: number): Uint8Array[] {
    return this.#values(field, WireType.LengthDelimited) as Uint8Array[];
  }

  #values(field: number, type: WireType): (number | Uint8Array)[] {
    return this.#all.filter((entry) => entry.field === field && entry.type === type).map(({ value }) => value);
  }
}

function refusing<T>(read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw troupeError("INVALID_ARGUMENT", `These bytes are not a status: ${messageOf(cause)}.`, { cause });
  }
}
