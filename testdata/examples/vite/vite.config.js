// @ts-check

export default { clearScreen: false };
