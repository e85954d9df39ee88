import { spend } from '../evaluation.ts';
import { is, kindOf, mismatch, type Kind, type Kinds, type Value } from '../values.ts';

type Parameter = Kind | 'any';
type Arguments<P extends Parameter[]> = { [I in keyof P]: P[I] extends Kind ? Kinds[P[I]] : Value };

export interface Overload {
  /** A method's name starts with a dot, and its receiver is the first parameter. */
  name: string;
  parameters: Parameter[];
  run: (...args: Value[]) => Value;
}

export type Call = (args: Value[]) => Value;

export function overload<const P extends Parameter[]>(
  name: string,
  parameters: P,
  run: (...args: Arguments<P>) => Value,
): Overload {
  return { name, parameters, run: run as unknown as Overload['run'] };
}

function accepts({ parameters }: Overload, args: Value[]): boolean {
  for (let i = 0; i < args.length; i++) {
    if (parameters[i] !== 'any' && parameters[i] !== kindOf(args[i] as Value)) return false;
  }
  return true;
}

/** Picks an overload by the arguments' types. It charges for one quick pass over each text; slower functions add theirs. */
export function dispatch(overloads: Overload[]): Call {
  return (args) => {
    for (const arg of args) {
      const text = is(arg, 'bytes') ? arg.value : arg;
      spend(typeof text === 'string' ? 4 + (text.length >> 3) : 4);
    }
    for (const candidate of overloads) {
      if (accepts(candidate, args)) return candidate.run(...args);
      spend(1);
    }
    return mismatch(...args);
  };
}
