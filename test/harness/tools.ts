import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { tempDir } from './cleanup.ts';
import { PROJECT_ROOT, run, succeed } from './process.ts';

const TOOLS_DIR = join(PROJECT_ROOT, '.tools');
const INSTALLERS = ['micromamba', 'mamba', 'conda'];

const pinned = process.env.CRD_GUARD_TEST_KUBERNETES || undefined;
if (pinned && !/^1\.\d+$/.test(pinned)) {
  throw new Error(`CRD_GUARD_TEST_KUBERNETES is "${pinned}"; it takes a minor version such as 1.30`);
}
const kubernetes = pinned ?? '1.34';
const KUBERNETES_VERSION = pinned ? new RegExp(`v${pinned.replace('.', '\\.')}\\.`) : /v1\.[3-9]\d\./;

interface Tool {
  file: string;
  /** A binary qualifies when these arguments succeed and print a match of `version`. */
  versionArgs: string[];
  version: RegExp;
  condaPackage: string;
  /** A package that goes into the same prefix. A binary from elsewhere would lack it, so none qualifies. */
  plugin?: string;
}

const server = (file: string): Tool => ({
  file,
  versionArgs: ['--version'],
  version: KUBERNETES_VERSION,
  condaPackage: `kubernetes-server=${kubernetes}`,
});
const helm = (major: number): Tool => ({
  file: 'helm',
  versionArgs: ['version', '--short'],
  version: new RegExp(`^v?${major}\\.`),
  condaPackage: `kubernetes-helm=${major}`,
});

const TOOLS = {
  etcd: { file: 'etcd', versionArgs: ['--version'], version: /Version: 3\./, condaPackage: 'etcd' },
  'kube-apiserver': server('kube-apiserver'),
  'kube-controller-manager': server('kube-controller-manager'),
  kubectl: {
    file: 'kubectl',
    versionArgs: ['version', '--client'],
    version: KUBERNETES_VERSION,
    condaPackage: `kubernetes-client=${kubernetes}`,
  },
  helm3: helm(3),
  helm4: helm(4),
  actionlint: { file: 'actionlint', versionArgs: ['-version'], version: /./, condaPackage: 'actionlint' },
  argocd: {
    file: 'argocd',
    versionArgs: ['version', '--client'],
    version: /v3\.4\./,
    condaPackage: 'argocd-cli=3.4',
  },
  kustomize: { file: 'kustomize', versionArgs: ['version'], version: /v?5\./, condaPackage: 'kustomize=5' },
  redis: { file: 'redis-server', versionArgs: ['--version'], version: /v=/, condaPackage: 'redis-server' },
  tofu: {
    file: 'tofu',
    versionArgs: ['version'],
    version: /v1\./,
    condaPackage: 'opentofu=1.11',
    plugin: 'terraform-provider-helm=3.1',
  },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof TOOLS;

export const CONTROL_PLANE_TOOLS: ToolName[] = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kubectl',
  'helm3',
  'helm4',
];

const pathDirs = () => (process.env.PATH ?? '').split(delimiter).filter(Boolean);
const prefixOf = ({ condaPackage }: Tool) => join(TOOLS_DIR, condaPackage.replace('=', '-'));

function findInstaller(): string | undefined {
  return INSTALLERS.flatMap((name) => pathDirs().map((dir) => join(dir, name))).find(existsSync);
}

async function find(tool: Tool): Promise<string | undefined> {
  const elsewhere = tool.plugin ? [] : [process.env.KUBEBUILDER_ASSETS, ...pathDirs()];
  for (const dir of [...elsewhere, join(prefixOf(tool), 'bin')]) {
    const path = dir && join(dir, tool.file);
    if (!path || !existsSync(path)) continue;
    const { code, stdout } = await run(path, tool.versionArgs);
    if (code === 0 && tool.version.test(stdout)) return path;
  }
  return undefined;
}

async function install(installer: string, tool: Tool) {
  const prefix = prefixOf(tool);
  console.error(`Installing ${tool.condaPackage} from conda-forge into ${prefix}`);
  mkdirSync(TOOLS_DIR, { recursive: true });
  // The prefix gets its name only when complete, so an interrupted install is never taken for a good one.
  const staging = tempDir(TOOLS_DIR);
  const staged = join(staging.path, 'prefix');
  try {
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    const packages = [tool.condaPackage, tool.plugin ?? []].flat();
    await succeed(run(installer, ['create', '--yes', '--prefix', staged, ...channel, ...packages]));
    // Another test run may have finished the same install meanwhile.
    if (await find(tool)) return;
    if (existsSync(prefix)) renameSync(prefix, join(staging.path, 'damaged'));
    renameSync(staged, prefix);
  } finally {
    staging.remove();
  }
}

/** From PATH, or from where `.ci/install-promtool` puts it. */
export const findPromtool = () =>
  [...pathDirs(), join(TOOLS_DIR, 'promtool', 'bin')].map((dir) => join(dir, 'promtool')).find(existsSync);

function howToGet(names: ToolName[]): string {
  return (
    `Not found: ${names.join(', ')}. Install micromamba, mamba or conda, and the tests fetch what is missing ` +
    'from conda-forge into .tools/. Or put the binaries on PATH or in the folder that KUBEBUILDER_ASSETS names.'
  );
}

async function findOrInstall(name: ToolName): Promise<string> {
  const tool = TOOLS[name];
  const found = await find(tool);
  if (found) return found;
  const installer = findInstaller();
  if (!installer) throw new Error(howToGet([name]));
  await install(installer, tool);
  const installed = await find(tool);
  if (!installed)
    throw new Error(`${tool.condaPackage} is installed, but its ${tool.file} does not run here`);
  return installed;
}

const resolved = new Map<ToolName, Promise<string>>();

/** The path of a working binary: from KUBEBUILDER_ASSETS or PATH, else installed into `.tools/`. */
export function tool(name: ToolName): Promise<string> {
  if (!resolved.has(name)) resolved.set(name, findOrInstall(name));
  return resolved.get(name)!;
}

/** Why these tools cannot be had, or `undefined` when they can. Installs nothing. */
export async function whyUnavailable(names: ToolName[]): Promise<string | undefined> {
  if (findInstaller()) return undefined;
  const paths = await Promise.all(names.map((name) => find(TOOLS[name])));
  const missing = names.filter((_, index) => !paths[index]);
  return missing.length > 0 ? howToGet(missing) : undefined;
}
