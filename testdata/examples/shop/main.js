// @ts-check
/// <reference types="vite/client" />

const orders = `${import.meta.env.VITE_API_URL}/orders`;

/** Shows the counts, and keeps them current until every order has been mailed. */
async function show() {
  /** @type {{orders: number, mailed: number}} */
  const counts = await (await fetch(orders)).json();
  document.querySelector("p")?.replaceChildren(`${counts.orders} orders, ${counts.mailed} mailed`);
  if (counts.mailed < counts.orders) setTimeout(show, 100);
}

document.querySelector("button")?.addEventListener("click", async () => {
  await fetch(orders, { method: "POST", body: new URLSearchParams({ item: "tea" }) });
  await show();
});
await show();
