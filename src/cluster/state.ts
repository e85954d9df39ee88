import { gunzipSync, gzipSync } from 'node:zlib';
import type { KubeClient } from '../kube/client.ts';
import { retryOnConflict } from '../kube/conflicts.ts';
import { corePath } from '../kube/paths.ts';

/** One kind of state that the guard keeps, in a ConfigMap of its own. */
export interface StateFormat<T> {
  name: string;
  version: number;
  /** Brings state of any earlier version up to this one. A format whose version was raised must have it. */
  upgrade?: (state: unknown, version: number) => unknown;
  empty: () => T;
  isValid: (value: unknown) => value is T;
}

interface ConfigMap {
  metadata: { name: string; resourceVersion?: string; labels?: Record<string, string> };
  data?: Record<string, string>;
}

/** A ConfigMap holds 1 MiB. Larger state is packed: gzip, then base64. */
const MAX_PLAIN_BYTES = 1_000_000;
const MAX_UNPACKED_BYTES = 32 * 2 ** 20;
/** Ends the version of packed state. A release that cannot unpack it sees a newer format, and leaves it alone. */
const PACKED = '.1';

/** The stored text is not what this release writes. */
export class StateError extends Error {}

/** A JSON document that all replicas share: `data.version` holds its format, `data.state` its content. */
export class StateDocument<T> {
  private readonly path: string;

  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
    private readonly format: StateFormat<T>,
  ) {
    this.path = corePath(namespace, 'configmaps', format.name);
  }

  /** Throws when the state cannot be read or is damaged. A missing ConfigMap is the empty state. */
  async read(signal?: AbortSignal): Promise<T> {
    return this.decode(await this.client.find<ConfigMap>(this.path, { signal }));
  }

  /**
   * Writes what `change` returns, calling it again when another replica wrote first. Damaged state is
   * reported to `onDamage` and replaced; state from a newer release is left alone, and the update throws.
   */
  update(change: (state: T) => T | Promise<T>, onDamage: (error: StateError) => void): Promise<T> {
    return retryOnConflict(async () => {
      const current = await this.client.find<ConfigMap>(this.path);
      const state = await change(this.decodeOrReset(current, onDamage));
      const data = this.encode(state);
      if (current?.data?.['state'] === data.state && current.data['version'] === data.version) return state;
      await this.write(current, data);
      return state;
    });
  }

  private encode(state: T): { version: string; state: string } {
    const [version, text] = [String(this.format.version), JSON.stringify(state)];
    return Buffer.byteLength(text) <= MAX_PLAIN_BYTES
      ? { version, state: text }
      : { version: version + PACKED, state: gzipSync(text).toString('base64') };
  }

  private async write(current: ConfigMap | undefined, data: Record<string, string>): Promise<void> {
    if (current) {
      await this.client.request(this.path, { method: 'PUT', body: { ...current, data } });
      return;
    }
    const metadata = { name: this.format.name, labels: { 'app.kubernetes.io/managed-by': 'crd-guard' } };
    const body = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
    await this.client.request(corePath(this.namespace, 'configmaps'), { method: 'POST', body });
  }

  private decodeOrReset(configMap: ConfigMap | undefined, onDamage: (error: StateError) => void): T {
    try {
      return this.decode(configMap);
    } catch (error) {
      if (parseInt(configMap?.data?.['version'] ?? '') > this.format.version) throw error;
      onDamage(error as StateError);
      return this.format.empty();
    }
  }

  private decode(configMap: ConfigMap | undefined): T {
    if (!configMap?.data) return this.format.empty();
    const where = `ConfigMap ${this.namespace}/${this.format.name}`;
    const { version: label, state = '' } = configMap.data;
    const isPacked = label?.endsWith(PACKED);
    const version = isPacked ? label?.slice(0, -PACKED.length) : label;
    const isEarlier = /^[1-9]\d*$/.test(version ?? '') && Number(version) < this.format.version;
    if (version !== String(this.format.version) && !isEarlier) {
      throw new StateError(
        `${where} has format version ${version}; this release reads ${this.format.version}`,
      );
    }
    let value: unknown;
    try {
      value = JSON.parse(isPacked ? unpack(state) : state);
    } catch {
      throw new StateError(`${where} is damaged: its state is not JSON`);
    }
    if (isEarlier) value = this.format.upgrade?.(value, Number(version));
    if (!this.format.isValid(value))
      throw new StateError(`${where} is damaged: its state has the wrong shape`);
    return value;
  }
}

function unpack(text: string): string {
  return gunzipSync(Buffer.from(text, 'base64'), { maxOutputLength: MAX_UNPACKED_BYTES }).toString();
}
