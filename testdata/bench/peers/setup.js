const { execFileSync } = require('node:child_process');

module.exports = () => {
  execFileSync('rig', ['lag'], { stdio: 'inherit' });
};
