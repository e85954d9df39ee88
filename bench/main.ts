import { cpus } from 'node:os';
import { Argument, Command } from 'commander';
import { type ControlPlane, startControlPlane } from '../test/harness/index.ts';
import { benchCommands } from './commands.ts';
import { benchFleet, benchRevision } from './daily.ts';
import { benchDiff } from './diff.ts';
import { benchEvidence } from './evidence.ts';
import { releasePairs } from './inputs.ts';
import { benchManyObjects, benchMixedSizes } from './large.ts';
import { benchMemory, benchStorm } from './memory.ts';
import { benchGate, benchReviews } from './reviews.ts';
import { benchBurst, benchUpgrade } from './rollouts.ts';
import { benchSnapshots } from './snapshots.ts';

async function onCluster(work: (plane: ControlPlane) => Promise<void>) {
  const plane = await startControlPlane({ shared: false });
  await work(plane).finally(plane.stop);
}

const PARTS: Record<string, () => Promise<void>> = {
  reviews: () => benchReviews(pairs, options),
  diff: () => benchDiff(pairs, options.peerCommand),
  revision: () => benchRevision(pairs),
  fleet: () => onCluster((plane) => benchFleet(plane, pairs)),
  gate: () => onCluster(benchGate),
  memory: () => onCluster((plane) => benchMemory(plane, pairs)),
  storm: () => onCluster((plane) => benchStorm(plane, pairs)),
  evidence: () => onCluster((plane) => benchEvidence(plane, scale)),
  many: () => onCluster((plane) => benchManyObjects(plane, scale)),
  sizes: () => onCluster((plane) => benchMixedSizes(plane, scale)),
  upgrade: () => benchUpgrade(pairs, options.samples, scale),
  burst: () => benchBurst(scale),
  snapshots: () => onCluster((plane) => benchSnapshots(plane, scale)),
  commands: () => benchCommands(scale),
};

const program = new Command('npm run bench --')
  .description('Times crd-guard through its real interfaces, beside a baseline and a peer.')
  .addArgument(new Argument('[parts...]', 'what to measure (default: all)').choices(Object.keys(PARTS)))
  .option(
    '--crds <folder>',
    'real CRDs in place of generated ones: its last two entries by name are two releases',
  )
  .option('--samples <file>', 'objects of those CRDs, for the upgrade')
  .option('--scale <factor>', 'multiplies the numbers of objects, CRDs and upgrades', Number, 1)
  .option('--peer-url <url>', 'another webhook to send the same reviews to')
  .option('--peer-ca <file>', "the CA of that webhook's certificate")
  .option('--peer-command <command>', 'another checker of two files, with {old} and {new} in it')
  .parse();
const options = program.opts();
const scale: number = options.scale;
const pairs = await releasePairs(options.crds);

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}. Times are medians.`);
for (const part of program.args.length > 0 ? program.args : Object.keys(PARTS)) await PARTS[part]!();
