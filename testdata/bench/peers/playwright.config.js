module.exports = {
  webServer: { command: 'rig serve', url: `http://127.0.0.1:${process.env.PORT}/` },
  // The first code of a suite that Playwright runs; a test would also wait for a worker.
  globalSetup: './setup.js',
};
