package accidents

const sysRenameat2, sysStatx = 276, 291

var legacyCalls []call
