// The flags that are passed on to helm.
import { type Command, Option } from 'commander';

type Flag = readonly [syntax: string, description: string];

const VALUE_FLAGS: Flag[] = [
  ['-f, --values <file>', 'values file; can be repeated, as can those below'],
  ['--set <key=value>', 'set values'],
  ['--set-string <key=value>', 'set values as strings'],
  ['--set-json <key=json>', 'set values from JSON'],
  ['--set-file <key=path>', 'set values from files'],
  ['--set-literal <key=value>', 'set one value as it is written'],
];

const CHART_FLAGS: Flag[] = [
  ['--version <version>', 'version of the chart'],
  ['--repo <url>', 'repository of the chart'],
  ['--devel', 'consider pre-release versions'],
  ['--ca-file <file>', "CA of the chart's repository"],
  ['--plain-http', "reach the chart's registry without TLS"],
  ['--skip-schema-validation', "do not check the values against the chart's schema"],
];

/** Fills the options `valueFlags` and `chartFlags`. */
export function withChartFlags(command: Command, moreChartFlags: Flag[] = []): Command {
  return command
    .setOptionValue('valueFlags', collect(command, VALUE_FLAGS))
    .setOptionValue('chartFlags', collect(command, [...CHART_FLAGS, ...moreChartFlags]))
    .option('--helm <program>', 'helm to run', 'helm');
}

/** Defines flags, and returns the list that will hold those that are given: in their order, and as helm spells them. */
export function collect(command: Command, flags: Flag[]): string[] {
  const passed: string[] = [];
  for (const [syntax, description] of flags) {
    const option = new Option(syntax, description);
    const flag = `--${option.name().replace(/^(old|new)-/, '')}`;
    command.addOption(option).on(`option:${option.name()}`, (value?: string) => {
      passed.push(option.required ? `${flag}=${value}` : flag);
    });
  }
  return passed;
}
