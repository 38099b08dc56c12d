// Node loads this file first in each worker, before the config and any test file.
require("./variables.js").watchReads();

// The processes that a test forks are not workers.
process.execArgv = process.execArgv.filter((arg, i, all) => arg !== __filename && all[i + 1] !== __filename);
