// Reads kubeconfig files. client-node's reader refuses a file for any unfinished entry, and drops several fields.
import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { CORE_SCHEMA, loadAll, Type } from 'js-yaml';
import { isObject, type JsonObject } from '../util/json.ts';

export interface ClusterEntry {
  server?: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  extensions?: { name: string; extension: unknown }[];
}

export interface UserEntry {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  'auth-provider'?: { name?: string; config?: Record<string, string> };
  exec?: PluginEntry;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
}

export interface PluginEntry {
  command?: string;
  args?: string[];
  env?: { name: string; value?: string }[];
  apiVersion?: string;
  installHint?: string;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  provideClusterInfo?: boolean;
}

export interface Kubeconfig {
  files: string[];
  currentContext: string;
  contexts: Map<string, { cluster?: string; user?: string; namespace?: string }>;
  clusters: Map<string, ClusterEntry>;
  users: Map<string, UserEntry>;
}

const SECTIONS = { contexts: 'context', clusters: 'cluster', users: 'user' } as const;
const FILE_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];
const BOOLEAN_FIELDS = ['insecure-skip-tls-verify', 'provideClusterInfo'];

const schema = CORE_SCHEMA.extend({
  implicit: [new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' })],
});

/** Merges files as kubectl does: the first to set a name or the current context wins. */
export function readKubeconfig(files: string[]): Kubeconfig {
  const merged: Kubeconfig = {
    files,
    currentContext: '',
    contexts: new Map(),
    clusters: new Map(),
    users: new Map(),
  };
  for (const file of files) {
    const document = parse(file);
    merged.currentContext ||= nameOf(document['current-context']);
    for (const [section, field] of Object.entries(SECTIONS) as [keyof typeof SECTIONS, string][]) {
      const entries = document[section];
      for (const entry of Array.isArray(entries) ? entries.filter(isObject) : []) {
        const name = nameOf(entry['name']);
        if (!merged[section].has(name)) merged[section].set(name, normalized(entry[field], dirname(file)));
      }
    }
  }
  return merged;
}

function parse(file: string): JsonObject {
  try {
    const [document] = loadAll(legacyHookDecode(readFileSync(file), 'utf-8'), null, { schema, json: true });
    if (document != null && !isObject(document)) throw new Error('it is not a mapping');
    return document ?? {};
  } catch (error) {
    // A YAML error quotes the lines around it, which in a kubeconfig are credentials.
    const [firstLine] = (error as Error).message.split('\n');
    throw new Error(`cannot read the kubeconfig ${file}: ${firstLine}`);
  }
}

function nameOf(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

/** Without blank fields, with `yes` as true, and with paths that start at the file's folder. */
function normalized(entry: unknown, folder: string): JsonObject {
  const fields = Object.entries(isObject(entry) ? entry : {}).filter(([, value]) => (value ?? '') !== '');
  return Object.fromEntries(
    fields.map(([key, value]) => {
      if (key === 'exec') return [key, normalized(value, folder)];
      if (typeof value !== 'string') return [key, value];
      if (BOOLEAN_FIELDS.includes(key)) return [key, /^(y|yes|on)$/i.test(value)];
      // A bare command is looked up on PATH.
      const isPath = FILE_FIELDS.includes(key) || (key === 'command' && basename(value) !== value);
      return [key, isPath ? resolve(folder, value) : value];
    }),
  );
}
