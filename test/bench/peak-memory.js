// Loaded into a command with --import.
process.on('exit', () => console.error(`peak ${process.resourceUsage().maxRSS * 1024e-6}`));
