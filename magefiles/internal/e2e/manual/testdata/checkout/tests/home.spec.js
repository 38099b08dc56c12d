const { expect, test } = require("@playwright/test");

test("the app answers", async ({ request }) => {
  expect((await request.get(process.env.SCRATCH_URL)).status()).toBeLessThan(500);
});
