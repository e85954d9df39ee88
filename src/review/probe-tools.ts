import type { ProbeTools } from '../rules/types.ts';
import type { Schema } from '../schema/types.ts';
import type { ObjectSource } from './objects.ts';

type Test = (value: unknown) => boolean;

/** The tools for one review. Each schema is compiled at its first value, and once however many places share it. */
export function createProbeTools(source: ObjectSource): ProbeTools {
  let compiler: Promise<(schema: Schema) => Test> | undefined;
  const compiled = new Map<string, Test>();
  return {
    async validator(schema) {
      compiler ??= Promise.all([import('../schema/validation.ts'), source.kubernetesMinor()]).then(
        ([{ createCompiler }, minor]) => createCompiler(minor),
      );
      const compile = await compiler;
      const key = JSON.stringify(schema);
      let test: Test | undefined;
      return (value) => {
        if (!test) compiled.set(key, (test = compiled.get(key) ?? compile(schema)));
        return test(value);
      };
    },
  };
}
