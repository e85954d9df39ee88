import { FIRST_CONFIG_MAP } from '../../cluster/find-guard.ts';
import { StateError } from '../../cluster/state.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import { corePath } from '../../kube/paths.ts';
import type { Pause } from '../../policy/pause.ts';
import { clip } from '../../util/text.ts';

const STATE_LABELS = { 'app.kubernetes.io/managed-by': 'crd-guard' };
export const MAX_PAUSES = 50;
export const MAX_PAUSE_TEXT = 253;

const VERSION = '1';
const FIELDS = ['until', 'crd', 'reason', 'user', 'allowDeletion'] as const;
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

interface ConfigMap {
  data?: Record<string, string>;
}

export interface StoredPauses {
  /** By the prefix of their keys. Expired ones too. */
  pauses: Map<string, Pause>;
  /** Why some or all of the ConfigMap counts for nothing. */
  damage: StateError | undefined;
  /** All keys that are there. */
  keys: string[];
  /** Written by a later release, and so not to be overwritten. */
  isNewer?: boolean;
}

/**
 * The pauses of one installation. Unlike the other state it is not one JSON text, so that one `kubectl patch`
 * can write it: a pause is the keys `until`, `crd`, `reason`, `user` and `allowDeletion`, bare or after `ID.`.
 */
export class PauseStore {
  private readonly path: string;

  constructor(
    private readonly client: KubeClient,
    readonly namespace: string,
  ) {
    this.path = corePath(namespace, 'configmaps', FIRST_CONFIG_MAP);
  }

  /** `undefined` when there is no ConfigMap. */
  async read(signal?: AbortSignal): Promise<StoredPauses | undefined> {
    const configMap = await this.client.find<ConfigMap>(this.path, { signal });
    return configMap && this.decode(configMap);
  }

  private decode({ data = {} }: ConfigMap): StoredPauses {
    const stored: StoredPauses = { pauses: new Map(), damage: undefined, keys: Object.keys(data) };
    const problem = (text: string): void => {
      stored.damage ??= new StateError(`ConfigMap ${this.namespace}/${FIRST_CONFIG_MAP} ${text}`);
    };
    const { version = VERSION, ...fields } = data;
    if (version !== VERSION) {
      problem(`has format version ${clip(version, 20)}; this release reads ${VERSION}`);
      return { ...stored, isNewer: Number(version) > Number(VERSION) };
    }
    const keysByPrefix = new Map<string, string[]>();
    for (const key of Object.keys(fields)) {
      const prefix = prefixOf(key);
      keysByPrefix.set(prefix, [...(keysByPrefix.get(prefix)?.slice(0, FIELDS.length) ?? []), key]);
    }
    for (const [prefix, keys] of keysByPrefix) {
      const [until = '', crd = '*', reason = '', user, allowDeletion] = FIELDS.map(
        (name) => data[prefix + name],
      );
      // Were a mistyped `crd` ignored, the pause would cover every CRD.
      const unknown = keys.find((key) => !FIELDS.some((name) => prefix + name === key));
      if (unknown) problem(`has an unknown key ${unknown}, so that pause does not hold`);
      else if (!RFC_3339.test(until) || Number.isNaN(Date.parse(until)))
        problem(`needs a time such as 2030-01-31T12:00:00Z in ${prefix}until, so that pause does not hold`);
      else if (crd.length > MAX_PAUSE_TEXT) problem(`has a ${prefix}crd that is longer than any name`);
      else
        stored.pauses.set(prefix, {
          crd,
          until: new Date(until).toISOString(),
          reason: clip(reason, MAX_PAUSE_TEXT),
          user: user && clip(user, MAX_PAUSE_TEXT),
          allowDeletion: allowDeletion === 'true',
        });
    }
    return stored;
  }

  /** Creates the ConfigMap with no pause in it, unless it is there. */
  async create(): Promise<void> {
    const body = { metadata: { name: FIRST_CONFIG_MAP, labels: STATE_LABELS }, data: { version: VERSION } };
    try {
      await this.client.request(corePath(this.namespace, 'configmaps'), { method: 'POST', body });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }

  /**
   * Adds pauses, and removes all that `stored` held but the pauses that `keep` picks, damage included.
   * It is one patch of those keys, so a pause that someone else adds meanwhile stays.
   */
  async change(
    stored: StoredPauses,
    keep: (pause: Pause) => boolean,
    added: Map<string, Pause>,
  ): Promise<void> {
    if (stored.isNewer) throw stored.damage;
    const data = new Map<string, string | null>();
    for (const key of stored.keys) {
      const pause = stored.pauses.get(prefixOf(key));
      if (!pause || !keep(pause)) data.set(key, null);
    }
    for (const [prefix, pause] of added) {
      for (const name of FIELDS) if (pause[name]) data.set(prefix + name, String(pause[name]));
    }
    data.set('version', VERSION);
    await this.client.request(this.path, { method: 'PATCH', body: { data: Object.fromEntries(data) } });
  }
}

function prefixOf(key: string): string {
  return key.slice(0, key.lastIndexOf('.') + 1);
}
