// Stops a version of Node whose bindings have a function that the asker has never heard of. Such a function may reach a
// file, an address or a program without a question.
"use strict";

const { bindings, replacements } = require("./replace.cjs");

/**
 * The functions that need no question, by binding or class. They work on an open descriptor or on memory, except for
 * the module loader's searches in the first line.
 * @type {Record<string, string>}
 */
const unasked = {
  fs: `getFormatOfExtensionlessFile internalModuleReadJSON internalModuleStat legacyMainResolve
    close fdatasync fstat fsync ftruncate read readBuffers writeBuffer writeBuffers writeString
    CpDirJob FileHandle FSReqCallback ReadFileJob StatWatcher WriteFileJob`,
  FileHandle: `close closeSync getAsyncId readStart readStop releaseFD shutdown useUserBuffer
    writeAsciiString writeBuffer writeLatin1String writeUcs2String writeUtf8String writev`,
  FSReqCallback: "cancel",
  fs_event_wrap: "FSEvent",
  process_wrap: "Process",
  Process: "kill",
  tcp_wrap: "TCP TCPConnectWrap",
  TCP: `getpeername getsockname getTypeOfService open reset setKeepAlive setNoDelay setSimultaneousAccepts
    setTypeOfService`,
  udp_wrap: "SendWrap UDP",
  UDP: `addMembership addSourceSpecificMembership bufferSize disconnect dropMembership dropSourceSpecificMembership
    getpeername getSendQueueCount getSendQueueSize getsockname open recvStart recvStop
    setBroadcast setMulticastInterface setMulticastLoopback setMulticastTTL setTTL`,
  pipe_wrap: "Pipe PipeConnectWrap",
  Pipe: "fchmod listen open",
  cares_wrap: `canonicalizeIP convertIpv6StringToBuffer strerror
    ChannelWrap GetAddrInfoReqWrap GetNameInfoReqWrap QueryReqWrap`,
  ChannelWrap: "cancel getServers setLocalAddress setServers",
};

/**
 * Lists the functions of a binding, and the methods of its classes, that are neither replaced nor listed above.
 * @param {string} name
 * @param {object} holder
 * @returns {string[]}
 */
function unknownIn(name, holder) {
  const listed = (unasked[name] ?? "").split(/\s+/);
  return Object.entries(Object.getOwnPropertyDescriptors(holder)).flatMap(([key, { value }]) => {
    if (typeof value !== "function" || key === "constructor" || replacements.has(value)) return [];
    return listed.includes(key) ? unknownIn(key, value.prototype ?? {}) : [`${name}.${key}`];
  });
}

// Call it once every hook is in place.
function check() {
  const unknown = [...bindings].flatMap(([name, holder]) => unknownIn(name, holder));
  if (unknown.length === 0) return;
  throw new Error(`it has bindings that scratchkit does not know (${unknown.join(", ")}); update scratchkit`);
}

module.exports = { check };
