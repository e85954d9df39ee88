import type { CelRule, Schema } from '../types.ts';
import { compile } from './compile.ts';
import { asResource, toValue } from './data.ts';
import { FAILURE, resetEvaluation } from './evaluation.ts';
import type { Program } from './macros.ts';
import { parseRule } from './syntax.ts';
import { runsOnCreate } from './transition.ts';
import { optional } from './values.ts';

/** `fail` means that the API server would refuse to create the object; `unknown`, that we could not tell. */
export type CelVerdict = 'pass' | 'fail' | 'unknown';

export type CompiledCelRule = { evaluate(value: unknown): CelVerdict } | { notEvaluated: string };

function evaluate(program: Program, value: unknown, schema: Schema): CelVerdict {
  try {
    const result = program([toValue(value, schema), optional(undefined)]);
    if (result === true) return 'pass';
    // A null comes from a nullable boolean, and the API server wants true.
    return result === false || result === null ? 'fail' : 'unknown';
  } catch (error) {
    return error === FAILURE ? 'fail' : 'unknown';
  } finally {
    resetEvaluation();
  }
}

/** `schema` is the node that carries the rule, and each value is that node's JSON, pruned and defaulted. */
export function compileCelRule(rule: CelRule, schema: Schema, isResourceRoot: boolean): CompiledCelRule {
  if (!runsOnCreate(rule)) return { notEvaluated: 'it is a transition rule' };
  try {
    const program = compile(parseRule(rule.rule), ['self', 'oldSelf']);
    const selfSchema = isResourceRoot ? asResource(schema) : schema;
    return { evaluate: (value) => evaluate(program, value, selfSchema) };
  } catch (error) {
    return {
      notEvaluated: error instanceof RangeError ? 'it is nested too deeply' : (error as Error).message,
    };
  } finally {
    resetEvaluation();
  }
}
