import { parsePolicy } from '../policy/parse.ts';
import type { Policy } from '../policy/policy.ts';
import { readFile } from './files.ts';
import { POLICY_YAML } from './scalars.ts';
import { parseDocuments } from './yaml.ts';

export async function readPolicy(file: string): Promise<Policy> {
  return parsePolicyText((await readFile(file)).text, file);
}

export function parsePolicyText(text: string, file: string): Policy {
  const documents = parseDocuments(text, file, POLICY_YAML).filter((document) => document != null);
  if (documents.length > 1)
    throw new Error(`${file}: a policy is one YAML document, and this has ${documents.length}`);
  try {
    return parsePolicy(documents[0]);
  } catch (error) {
    throw new Error(`${file}: ${(error as Error).message}`);
  }
}
