// This folder is the web page, which verifies chains inside the browser. build.js bundles it into one HTML file. Start
// with page.ts, which sets up the tabs, and task.ts, which runs the work of jobs/ in a worker. Records never leave the
// browser, the policy comes only from the user, and all text is inserted through dom.ts, never as markup.

import { listenForJobs } from './jobs/worker.js';
import { startPage } from './page.js';

// The same script runs as the page and as its workers, so that the HTML file holds only one copy of the verifier.
if (typeof document === 'undefined') listenForJobs();
else startPage();
