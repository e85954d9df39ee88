import { once } from 'node:events';
import { createReadStream, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, delimiter, dirname, join } from 'node:path';
import { CHART } from '../harness/chart.ts';
import { CLI, type ControlPlane, freePort, run, succeed, tool } from '../harness/index.ts';
import { writeFiles } from '../helm/charts.ts';

/** Serves chart folders as a Helm repository, and returns its URL. */
export async function serveCharts(plane: ControlPlane, charts: string[]): Promise<string> {
  const folder = writeFiles(plane.dir, {});
  await succeed(plane.helm(3, ['package', ...charts, '--destination', folder]));
  await succeed(plane.helm(3, ['repo', 'index', folder]));
  const server = createServer((request, response) => {
    createReadStream(join(folder, basename(request.url!)))
      .on('error', () => response.writeHead(404).end())
      .pipe(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  plane.onStop(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Initialises a configuration with no registry, and returns a shell in its folder that has the user's tools. */
export async function tofuShell(plane: ControlPlane, files: Record<string, string>) {
  const tofu = await tool('tofu');
  const mirror = JSON.stringify(join(dirname(tofu), '..', 'plugins'));
  const cwd = writeFiles(plane.dir, {
    ...files,
    tofurc: `provider_installation {\n  filesystem_mirror { path = ${mirror} }\n}\n`,
    'versions.tf':
      'terraform {\n  required_providers {\n    helm = { source = "registry.terraform.io/hashicorp/helm" }\n  }\n}\n',
  });
  for (const folder of ['bin', 'charts']) mkdirSync(join(cwd, folder));
  symlinkSync(CHART, join(cwd, 'charts', 'crd-guard'));
  const programs = { tofu, helm: await tool('helm3'), kubectl: await tool('kubectl') };
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(cwd, 'bin', name));
  writeFileSync(join(cwd, 'bin', 'crd-guard'), `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, {
    mode: 0o755,
  });

  // kubectl's current cluster is not the provider's: nothing listens there.
  const elsewhere = join(cwd, 'kubeconfig');
  writeFileSync(
    elsewhere,
    JSON.stringify({
      'current-context': 'other',
      contexts: [{ name: 'other', context: { cluster: 'other' } }],
      clusters: [{ name: 'other', cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
    }),
  );
  const inherited = Object.keys(process.env).filter((name) => /^(HELM_|KUBE|XDG_|TF_|OTEL_)/.test(name));
  const env = {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    PATH: join(cwd, 'bin') + delimiter + process.env.PATH,
    HOME: cwd,
    KUBECONFIG: elsewhere,
    CHECKPOINT_DISABLE: '1',
    TF_CLI_CONFIG_FILE: join(cwd, 'tofurc'),
    TF_CLI_ARGS: '-no-color',
    TF_CLI_ARGS_apply: '-auto-approve',
    TF_CLI_ARGS_destroy: '-auto-approve',
  };
  const shell = (script: string, more: NodeJS.ProcessEnv = {}) =>
    run('sh', ['-ec', script], { cwd, env: { ...env, ...more } });
  await succeed(shell('tofu init'));
  return shell;
}
