// @ts-check

/** @type {HTMLElement | null} */
const heading = document.querySelector("h1");
if (heading) heading.textContent = "Hello from Vite";
