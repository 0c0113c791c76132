import { takeJobs } from './jobs/worker.js';
import { startPage } from './page.js';

// One script is both the page and its workers, so the file holds the verifier once.
if (typeof document === 'undefined') takeJobs();
else startPage();
