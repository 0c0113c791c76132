import { headline } from '../../proofs/report/words.js';
import { formatTime } from '../../proofs/time.js';
import type { Call, Result } from './check.js';
import { h, toHtml } from './markup.js';
import { reportView } from './report.js';

/**
 * A report as one HTML file, which has no script and loads nothing.
 * @param style the page's style sheet.
 */
export function workingPaper(result: Result, call: Call, style: string): string {
  const { report } = result;
  const title = h('title', '', `anchorlog: ${headline(report)}, ${formatTime(report.checked_at)}`);
  const warning = call.warning && h('p', { id: 'provenance', class: 'warning' }, call.warning);
  const body = [
    h('header', '', h('h1', '', 'anchorlog working paper'), warning),
    h('main', '', reportView({ ...result, call })),
    h('footer', '', 'This paper is not signed, and anyone could edit it. To confirm it, repeat the check.'),
  ];
  return [
    '<!doctype html>',
    '<html lang="en" translate="no"><head><meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `${toHtml(title)}<style>${style}</style></head>`,
    `<body class="paper">${toHtml(body)}</body></html>\n`,
  ].join('\n');
}
