import { CONTROL_PLANE_TOOLS, tool } from './tools.ts';

/** Vitest's global set-up: installs before any test's clock runs. */
export default async function installTools() {
  for (const name of CONTROL_PLANE_TOOLS) await tool(name);
}
