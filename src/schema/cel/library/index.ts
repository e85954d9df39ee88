import { CONVERSIONS } from './conversions.ts';
import { FORMAT } from './format.ts';
import { INTERPOLATION } from './interpolation.ts';
import { LISTS } from './lists.ts';
import { NETWORK } from './network.ts';
import { OPERATORS } from './operators.ts';
import { OPTIONALS } from './optionals.ts';
import { dispatch, type Call } from './overload.ts';
import { QUANTITY } from './quantity.ts';
import { REGEX } from './regex.ts';
import { SEMVER } from './semver.ts';
import { STRINGS } from './strings.ts';
import { TIME } from './time.ts';

const OVERLOADS = [
  OPERATORS,
  CONVERSIONS,
  STRINGS,
  INTERPOLATION,
  REGEX,
  LISTS,
  OPTIONALS,
  TIME,
  NETWORK,
  QUANTITY,
  SEMVER,
  FORMAT,
].flat();

/** Throws when there is no such function. */
export function findFunction(name: string, arity: number): Call {
  const overloads = OVERLOADS.filter((each) => each.name === name && each.parameters.length === arity);
  if (overloads.length === 0) throw new Error(`this use of ${name.replace(/^\./, '')}() is not supported`);
  return dispatch(overloads);
}
