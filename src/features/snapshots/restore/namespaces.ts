import type { KubeObject } from '../../../crd/types.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { hasStatus } from '../../../kube/errors.ts';
import { RESTORER } from './field-managers.ts';
import { CannotRestore, untilDeleted } from './requests.ts';

const NAMESPACES_PATH = '/api/v1/namespaces';

/** Creates the namespaces that objects need, each once. */
export class Namespaces {
  readonly created: string[] = [];
  private readonly ready = new Map<string, Promise<void>>();

  constructor(
    private readonly client: KubeClient,
    private readonly dryRun: boolean,
  ) {}

  async ensure(name: string | undefined): Promise<void> {
    if (!name) return;
    if (!this.ready.has(name)) this.ready.set(name, this.create(name));
    await this.ready.get(name);
  }

  private async create(name: string): Promise<void> {
    const find = (): Promise<KubeObject | undefined> =>
      this.client.find(`${NAMESPACES_PATH}/${encodeURIComponent(name)}`);
    try {
      if (await untilDeleted(find, `namespace ${name}`)) return;
    } catch (error) {
      // Someone who works in one namespace may have no right to read it.
      if (hasStatus(error, 403)) return;
      throw error;
    }
    try {
      const query = { fieldManager: RESTORER, dryRun: this.dryRun ? 'All' : undefined };
      await this.client.request(NAMESPACES_PATH, { method: 'POST', query, body: { metadata: { name } } });
      this.created.push(name);
    } catch (error) {
      if (hasStatus(error, 403))
        throw new CannotRestore(`namespace ${name} is missing, and you may not create it`);
      if (!hasStatus(error, 409)) throw error;
    }
  }
}
