export class Echo {
  echo(value: unknown) {
    return value;
  }

  length(array: Float64Array) {
    return array.length;
  }
}

export class Tally {
  state = { total: 0 };

  add(n: number) {
    return (this.state.total += n);
  }
}

export function echo(value: unknown) {
  return value;
}
