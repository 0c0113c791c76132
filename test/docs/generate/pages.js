import { commandsPage } from './commands.js';
import { configPage } from './config.js';
import { routesPage } from './routes.js';

/** @returns the text of each generated page, by its path from the project's root. */
export function generatePages() {
  return new Map([
    ['docs/reference/commands.md', commandsPage()],
    ['docs/reference/routes.md', routesPage()],
    ['docs/reference/config.md', configPage()],
  ]);
}
