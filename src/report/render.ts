import { plain } from '../util/text.ts';
import { renderGithub } from './github.ts';
import { renderMarkdown } from './markdown.ts';
import { type Paint, renderText } from './text.ts';
import type { Report } from './types.ts';

export const FORMATS = ['text', 'json', 'markdown'] as const;
export type Format = (typeof FORMATS)[number] | 'github';
export type { Paint };

export function render(report: Report, format: Format, paint: Paint): string {
  switch (format) {
    case 'json':
      return `${JSON.stringify(report, undefined, 2).split('\n').map(plain).join('\n')}\n`;
    case 'markdown':
      return renderMarkdown(report);
    case 'github':
      return renderGithub(report);
    case 'text':
      return renderText(report, paint);
  }
}
